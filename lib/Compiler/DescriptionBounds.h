//===- DescriptionBounds.h - A description's size, beforehand ---*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_COMPILER_DESCRIPTIONBOUNDS_H
#define FP8GEMM_LIB_COMPILER_DESCRIPTIONBOUNDS_H

#include "fp8gemm/Target/Target.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::fp8gemm {

/// The most that a function may put into the launch description, whichever
/// schedules its ops get.
///
/// A formula spells out its operands, so its length is counted in terms: one
/// for each constant and each size or stride of an argument that it mentions.
struct DescriptionBounds {
  /// Of one variant.
  uint64_t launches = 0;
  /// Those of all problem-level ops, each as the terms of its longest formula.
  uint64_t operands = 0;
  /// The preconditions that come from the function's other ops.
  uint64_t checks = 0;
  /// The terms of the longest formula, and the first op that has so many.
  uint64_t terms = 0;
  Operation *longest = nullptr;
  uint64_t bytes = 0;
};

/// Takes time in proportion to the function's ops. Counts saturate.
DescriptionBounds boundDescription(func::FuncOp function, const Target &target,
                                   bool keepsOneVariant);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_COMPILER_DESCRIPTIONBOUNDS_H
