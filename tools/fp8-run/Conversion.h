//===- Conversion.h - The ops that multiply nothing -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_TOOLS_FP8_RUN_CONVERSION_H
#define FP8GEMM_TOOLS_FP8_RUN_CONVERSION_H

#include "Comparison.h"
#include "ReadWorkload.h"

namespace fp8gemm::run {

/// A `quantize`, `pack_scales`, `compress` or `map` whose operands are the
/// arguments of a function.
struct Conversion {
  mlir::Operation *op = nullptr;
  /// Of each argument.
  std::vector<runtime::Tensor> shapes;
  /// Of a map.
  std::optional<ScalarProgram> function;

  std::vector<size_t> getOutputs() const;
  static double getMaxOperations() { return 0; }
};

llvm::FailureOr<Conversion> readConversion(mlir::Operation *op,
                                           SizeRequests &sizes);

std::vector<Matrix>
layOutArguments(const Conversion &conversion,
                const std::vector<runtime::Argument> &arguments);

void fillArguments(const Conversion &conversion, uint64_t seed,
                   std::vector<Matrix> &arguments);

/// Compares every element. Only a map may differ from the reference at all.
Comparison compare(const Conversion &conversion,
                   const std::vector<Matrix> &arguments,
                   const std::vector<Matrix> &outputs,
                   const ComparisonOptions &options);

} // namespace fp8gemm::run

#endif // FP8GEMM_TOOLS_FP8_RUN_CONVERSION_H
