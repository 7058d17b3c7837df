//===- Verification.h - Rules that ops of several levels share --*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_IR_VERIFICATION_H
#define FP8GEMM_LIB_IR_VERIFICATION_H

#include "fp8gemm/IR/Ops.h"

namespace mlir::fp8gemm {

/// Checks that `mma` multiplies `a` by the transpose of `b` to `result`.
LogicalResult verifyMma(Operation *op, MmaAttr mma, ShapedType a, TileType b,
                        ShapedType result);
/// Checks a copy between registers and shared memory.
LogicalResult verifyMove(Operation *op, RankedTensorType registers,
                         TileType tile);
/// The same for a store, which may also give one scale.
LogicalResult verifyWrite(Operation *op, RankedTensorType registers,
                          TileType tile, bool isTurned);
/// Checks a copy between registers and a matrix, which may `add` to the matrix.
LogicalResult verifyTransfer(Operation *op, RankedTensorType tile,
                             MatrixType matrix, bool add);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_IR_VERIFICATION_H
