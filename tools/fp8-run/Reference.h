//===- Reference.h - The result in float64 ----------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_TOOLS_FP8_RUN_REFERENCE_H
#define FP8GEMM_TOOLS_FP8_RUN_REFERENCE_H

#include "Groups.h"

namespace fp8gemm::run {

struct Expected {
  double value = 0;
  /// What the contract's error in the product amounts to here: as a root mean
  /// square, and at the most.
  double typicalError = 0, maxError = 0;
};

/// Writes the first `values.size()` values of an operand's row, with its scales
/// applied.
void readRow(const Operand &operand, const std::vector<Matrix> &arguments,
             int64_t group, int64_t row, std::vector<double> &values);

/// The contract's bound on the sums, before they are rounded to the result.
double getAccumulationBound(const Workload &workload,
                            const std::vector<Matrix> &arguments);

/// Gives the N elements of each of a segment's `rows` in turn, using every
/// core.
std::vector<Expected> computeReference(const Workload &workload,
                                       const std::vector<Matrix> &arguments,
                                       const Segment &segment,
                                       const std::vector<int64_t> &rows);

} // namespace fp8gemm::run

#endif // FP8GEMM_TOOLS_FP8_RUN_REFERENCE_H
