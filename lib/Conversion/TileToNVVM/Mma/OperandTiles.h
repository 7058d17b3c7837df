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

/// The four registers of each instruction along K, for an A in registers.
SmallVector<SmallVector<Value>> packOperand(ImplicitLocOpBuilder &b,
                                            ValueRange elements);

/// Where the byte at `address` really lies, in a tile with rows of `rowBytes`.
/// Moving the result by a multiple of 8 rows keeps it right.
Value swizzle(ImplicitLocOpBuilder &b, Value address, int64_t rowBytes);

/// Finds the bytes of an operand tile that lie at fixed distances from one. The
/// swizzle only flips the bits that number a row's 16-byte pieces, so most are
/// a constant away from another.
class SwizzledRows {
public:
  /// The first is `offset` bytes into the tile at `address`, before swizzling.
  SwizzledRows(ImplicitLocOpBuilder &b, TileType tile, Value address,
               Int offset);
  /// Adding `rows` must not carry within 8 rows, nor `bytes` within a piece.
  Value locate(int64_t rows, int64_t bytes) const;

private:
  ImplicitLocOpBuilder &b;
  SharedLayoutAttr layout;
  Value first;
};

/// The matrix descriptor of an operand, for each instruction along K.
SmallVector<Value> describeOperand(ImplicitLocOpBuilder &b, MmaAttr mma,
                                   TileType tile, Value address);
/// The matrix descriptor of rows of 16 bytes that follow each other.
Value describeNarrowRows(ImplicitLocOpBuilder &b, Value address);

/// This thread's metadata for each of `count` sparse MMAs.
SmallVector<Value> loadMetadata(ImplicitLocOpBuilder &b,
                                const ThreadLayout &layout, Value metadata,
                                int64_t count);

/// The byte of a word of scales that covers a step of `sizeK` from `k`.
Int getFirstScaleByte(ImplicitLocOpBuilder &b, Value k, int64_t sizeK,
                      int64_t span);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_TILETONVVM_MMA_OPERANDTILES_H
