//===- Verification.h - Rules that ops of several levels share --*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_IR_VERIFICATION_H
#define FP8GEMM_LIB_IR_VERIFICATION_H

#include "fp8gemm/IR/Ops.h"

namespace mlir::fp8gemm {

/// Checks that `a` times the transpose of `b` has the shape of `result`.
LogicalResult verifyProduct(Operation *op, TileType a, TileType b,
                            VectorType result);

/// The same, for a result of the type in which the tensor cores sum.
LogicalResult verifyMma(Operation *op, TileType a, TileType b,
                        VectorType result);

/// Checks a copy between registers and a matrix, which may `add` to the matrix.
LogicalResult verifyTransfer(Operation *op, VectorType tile, MatrixType matrix,
                             bool add);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_IR_VERIFICATION_H
