//===- OperandTiles.h - How MMAs find their operands ------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_CONVERSION_TILETONVVM_MMA_OPERANDTILES_H
#define FP8GEMM_LIB_CONVERSION_TILETONVVM_MMA_OPERANDTILES_H

#include "TileToNVVM/TilePatterns.h"

namespace mlir::fp8gemm {

/// The instructions that multiply a tile with this B.
inline int64_t countMmas(MmaAttr mma, TileType b) {
  return b.getDimSize(1) / mma.getK();
}

/// The four registers of each instruction along K, for an A in an accumulator's
/// layout.
SmallVector<SmallVector<Value>> packOperand(ImplicitLocOpBuilder &b,
                                            ValueRange elements);

/// Where the byte at `address` really lies, in a tile with rows of `rowBytes`.
/// Moving the result by a multiple of 8 rows keeps it right.
Value swizzle(ImplicitLocOpBuilder &b, Value address, int64_t rowBytes);

/// The matrix descriptor of an operand, for each instruction along K.
SmallVector<Value> describeOperand(ImplicitLocOpBuilder &b, MmaAttr mma,
                                   TileType tile, Value address);
/// The matrix descriptor of rows of 16 bytes that follow each other.
Value describeNarrowRows(ImplicitLocOpBuilder &b, Value address);

/// This thread's metadata for each of `count` sparse MMAs.
SmallVector<Value> loadMetadata(ImplicitLocOpBuilder &b,
                                const ThreadLayout &layout, Value metadata,
                                int64_t count);

/// The byte of a word of scales that covers `k`, a multiple of `kScaledMmaK`.
Int getFirstScaleByte(ImplicitLocOpBuilder &b, Value k, int64_t span);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_TILETONVVM_MMA_OPERANDTILES_H
