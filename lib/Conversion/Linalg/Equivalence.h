//===- Equivalence.h - Whether functions compute alike ----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_CONVERSION_LINALG_EQUIVALENCE_H
#define FP8GEMM_LIB_CONVERSION_LINALG_EQUIVALENCE_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Rewrite/FrozenRewritePatternSet.h"

namespace mlir::fp8gemm {

/// Compares functions, but for what `--cse` and `--canonicalize` change.
class Equivalence {
public:
  /// `expected` must have one block and no side effects.
  bool holds(func::FuncOp expected, func::FuncOp actual);

private:
  OwningOpRef<func::FuncOp> canonicalizeCopy(func::FuncOp function);

  std::optional<FrozenRewritePatternSet> patterns;
};

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_LINALG_EQUIVALENCE_H
