//===- OperandTiles.h - How MMAs find their operands ------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_CONVERSION_TILETONVVM_MMA_OPERANDTILES_H
#define FP8GEMM_LIB_CONVERSION_TILETONVVM_MMA_OPERANDTILES_H

#include "TileToNVVM/TilePatterns.h"

namespace mlir::fp8gemm {

// These take the type of A. Each instruction reads `kMmaK` bytes of its
// rows.

/// The K of one instruction.
inline int64_t getMmaK(TileType a) {
  return a.getSparse() ? kSparseMmaK : kMmaK;
}
inline int64_t countMmas(TileType a) { return a.getShape()[1] / getMmaK(a); }
inline int64_t getRowPitch(TileType a) {
  return a.getSparse() ? kSparseValueBytes : kTileK;
}

/// Where the byte at `address` really lies, in a tile with rows of `rowBytes`.
/// Moving the result by a multiple of 8 rows keeps it right.
Value swizzle(ImplicitLocOpBuilder &b, Value address, int64_t rowBytes);

/// The matrix descriptors of A and of B, for each instruction along K.
std::array<SmallVector<Value>, 2>
describeOperands(ImplicitLocOpBuilder &b, TileType a, Value aTile, Value bTile);
/// The matrix descriptor of rows of 16 bytes that follow each other.
Value describeNarrowRows(ImplicitLocOpBuilder &b, Value address);

/// This thread's metadata for each of `count` sparse MMAs.
SmallVector<Value> loadMetadata(ImplicitLocOpBuilder &b, Value metadata,
                                int64_t count);

/// The byte of a word of scales that covers `k`, a multiple of `kTileK`.
Int getFirstScaleByte(ImplicitLocOpBuilder &b, Value k, int64_t span);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_TILETONVVM_MMA_OPERANDTILES_H
