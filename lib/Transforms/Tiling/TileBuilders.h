//===- TileBuilders.h - What all tile programs are made of ------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_TRANSFORMS_TILING_TILEBUILDERS_H
#define FP8GEMM_TRANSFORMS_TILING_TILEBUILDERS_H

#include "fp8gemm/Transforms/Utils.h"

namespace mlir::fp8gemm {

/// A value for the rows, and one for the columns.
using IntPair = std::array<Int, 2>;

// Ops on tiles in registers.

RankedTensorType getTileLike(Value tile, Type element);
Value splat(ImplicitLocOpBuilder &b, RankedTensorType type, float constant);
/// Converts to a float type that holds each element exactly.
Value widen(ImplicitLocOpBuilder &b, Value tile, Type element);
/// Rounds f32 to nearest, and for 8 bits to a finite value.
Value narrowTile(ImplicitLocOpBuilder &b, Value tile, Type element);
/// The type of the bytes that hold a tile's elements in 4 bits each.
RankedTensorType getPackedType(RankedTensorType tile);
/// Applies scalar ops to whole tiles like `type`, one for each of their
/// arguments. Gives a tile for each value that they yield.
SmallVector<Value> applyToTiles(ImplicitLocOpBuilder &b, Block &scalars,
                                ValueRange tiles, RankedTensorType type);
/// Replaces with `filling` what lies from `end` on, in a tile that starts at
/// `first`.
Value keepInside(ImplicitLocOpBuilder &b, Value tile, Axis axis, Int first,
                 Int end, Value filling);
Value reduce(ImplicitLocOpBuilder &b, Reduction kind, Value tile,
             SpanAttr block);
Value findAmaxes(ImplicitLocOpBuilder &b, Value tile, SpanAttr block);
Value fitScales(ImplicitLocOpBuilder &b, Value amaxes, Type element,
                bool isE8M0);
/// The data and the scales of a tile whose blocks have these amaxes.
std::pair<Value, Value> quantizeTile(ImplicitLocOpBuilder &b, Value tile,
                                     Value amaxes, Type element, bool isE8M0,
                                     bool isTurned = false);
/// exp(logits - maximum).
Value exponentiate(ImplicitLocOpBuilder &b, Value logits, Value maximum);

/// A layout in which each thread holds a patch of `patch` adjacent elements.
/// `threads` has a letter for each bit of a thread's number, lowest first: `r`
/// if it moves down the rows, and `c` if along the columns.
RegisterLayoutAttr getPatchLayout(MLIRContext *context, Offset patch,
                                  StringRef threads);
/// The smallest tile of a layout.
RankedTensorType getPatternType(RegisterLayoutAttr layout, Type element);

// Kernels with a CTA for each tile.

/// The rows and the columns of a tensor on the host, or of a matrix in a
/// kernel.
IntPair getMatrixSizes(ImplicitLocOpBuilder &b, Value array);
/// How many matrices a tensor of rank 2 or 3 holds.
Int countMatrices(ImplicitLocOpBuilder &b, Value tensor);
/// Matrix `index` of a kernel's argument of rank 3, or an argument of rank 2.
Value getMatrix(ImplicitLocOpBuilder &b, Value argument, Value index);

/// Covers a stack of matrices with tiles. It counts them on the host, and finds
/// the CTA's own in a kernel.
struct TileGrid {
  struct Place {
    Int matrix;
    IntPair origin;
  };

  IntPair countTiles(IntPair sizes) const;
  Int countCtas(Int matrices, IntPair sizes) const;
  Place locate(ImplicitLocOpBuilder &b, IntPair sizes, bool isStack) const;

  RankedTensorType tile;
  /// Neighboring CTAs lie along this axis.
  Axis fastest = Axis::Columns;
  /// The axes that have a tile even if they are empty.
  std::array<bool, 2> isNeverEmpty = {false, false};
};

/// Emits a kernel whose threads are those of `tile`, and whose `body` gets a
/// matrix for each input and each init.
ResultRange emitKernel(ImplicitLocOpBuilder &b, StringRef label,
                       ValueRange inputs, ValueRange inits, Value grid,
                       RankedTensorType tile,
                       function_ref<void(ValueRange)> body);

/// The plain scales that `matrix` holds in `scales.layout`, for data of these
/// sizes. It has a row for `every` so many rows of the data.
Value viewScales(ImplicitLocOpBuilder &b, Value matrix, ScaleLayout layout,
                 int64_t every, int64_t blockK, IntPair sizes);

/// `block` may be `kWholeExtent`.
inline Int countBlocks(Int size, int64_t block) {
  return block == kWholeExtent ? size * 0 + 1 : size.ceilDiv(block);
}

} // namespace mlir::fp8gemm

#endif // FP8GEMM_TRANSFORMS_TILING_TILEBUILDERS_H
