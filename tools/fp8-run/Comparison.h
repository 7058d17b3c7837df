//===- Comparison.h - Hold a result to the numerical contract ---*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_TOOLS_FP8_RUN_COMPARISON_H
#define FP8GEMM_TOOLS_FP8_RUN_COMPARISON_H

#include "Workload.h"

#include <string>

namespace fp8gemm::run {

/// A norm of fewer outputs than this varies too much to be held to a bound.
constexpr int64_t kMinOutputsForNorm = 4096;

struct ComparisonOptions {
  /// Decides the sample of rows.
  uint64_t seed = 0;
  /// A larger problem is compared on a sample of its rows.
  int64_t maxMultiplyAdds = int64_t(1) << 32;
};

struct Comparison {
  /// The rows of the result that were compared, in order.
  std::vector<int64_t> rows;
  /// Whether those are fewer than the rows that belong to a group.
  bool sampled = false;
  /// ‖error‖ / ‖reference‖ over those rows.
  double error = 0;
  /// What `error` is held to; nothing if there are too few outputs.
  std::optional<double> bound;
  /// What is wrong with the result; empty if it is right.
  std::string mismatch;
};

/// Checks that the rows of groups agree with the reference in norm and in each
/// element, and that other rows are unchanged. `arguments` are from before the
/// call, and `outputs` are the result and then its scale, if it has one.
Comparison compare(const Workload &workload,
                   const std::vector<Matrix> &arguments,
                   const std::vector<Matrix> &outputs,
                   const ComparisonOptions &options);

} // namespace fp8gemm::run

#endif // FP8GEMM_TOOLS_FP8_RUN_COMPARISON_H
