//===- Work.h - One op of any kind, and what is printed of it ---*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_TOOLS_FP8_RUN_WORK_H
#define FP8GEMM_TOOLS_FP8_RUN_WORK_H

#include "Conversion.h"

#include <variant>

namespace fp8gemm::run {

using Work = std::variant<Workload, Layer, Conversion>;

/// Whether `op` is of a kind that `readWork` takes.
bool isWork(mlir::Operation &op);

/// Each operand must be an argument of the function.
llvm::FailureOr<Work> readWork(mlir::Operation *op, SizeRequests &sizes);

/// The M that decides its schedule; 0 if it has none.
int64_t getM(const Work &work);

Comparison check(const Work &work, const std::vector<Matrix> &arguments,
                 const std::vector<Matrix> &outputs, uint64_t seed);

/// Prints no line break, unlike the others.
void printSizes(const Work &work);
void printGroups(const Work &work, const std::vector<Matrix> &arguments);
void printAccuracy(const Work &work, const Comparison &comparison,
                   uint64_t seed);
void printSpeed(const Work &work, const std::vector<Matrix> &arguments,
                double microseconds);

} // namespace fp8gemm::run

#endif // FP8GEMM_TOOLS_FP8_RUN_WORK_H
