//===- Map.cpp - The tile program of fp8gemm.map --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tiling/Helpers.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// The elements of one access.
static constexpr int64_t kMapRun = 8;

/// A tile of `argument` as f32, which is repeated along each axis of size 1.
static Value readInput(ImplicitLocOpBuilder &b, Value argument,
                       const TileGrid &grid, const TileGrid::Place &place) {
  auto type = cast<MatrixType>(argument.getType());
  RankedTensorType tile =
      RankedTensorType(grid.tile).clone(type.getElementType());
  Value matrix = getMatrix(b, argument, place.matrix);
  auto [row, column] = place.origin;
  Value values;
  if (type.getShape().back() == 1) {
    auto block = b.getAttr<SpanAttr>(1, kWholeExtent);
    values = ReadBlocksOp::create(b, tile, matrix, row, column, block, block);
  } else {
    // Rows past the last one repeat it.
    values = ReadOp::create(b, tile, matrix, row, column,
                            b.getI64IntegerAttr(kMapRun),
                            AxisAttr::get(b.getContext(), Axis::Columns));
  }
  return widen(b, values, b.getF32Type());
}

SmallVector<Value> fp8gemm::emitTileProgram(ImplicitLocOpBuilder &b, MapOp op) {
  for (Value input : op.getInputs())
    for (int64_t fromEnd : llvm::seq<int64_t>(1, getRowDimension(input) + 3)) {
      int64_t dimension = getRowDimension(input) + 2 - fromEnd;
      if (cast<ShapedType>(input.getType()).getDimSize(dimension) == 1 &&
          fromEnd < 3)
        continue;
      Int size = getSize(b, input, dimension);
      require(b,
              size == getSize(b, op.getInit(),
                              getRowDimension(op.getInit()) + 2 - fromEnd),
              "the operands of an elementwise op must have the sizes of its "
              "result");
    }

  // A warp takes 4 rows of 256, and a CTA 16.
  TileGrid grid{getPatternType(
      getPatchLayout(b.getContext(), {4, kMapRun}, "cccccrr"), b.getF32Type())};
  Int ctas = grid.countCtas(countMatrices(b, op.getInit()),
                            getMatrixSizes(b, op.getInit()));
  return emitKernel(
      b, "map", op.getInputs(), op.getInit(), ctas, grid.tile,
      [&](ValueRange matrices) {
        RankedTensorType result = op.getInit().getType();
        TileGrid::Place place = grid.locate(
            b, getMatrixSizes(b, matrices.back()), result.getRank() == 3);
        AwaitKernelOp::create(b, /*release_next=*/true);
        auto tiles =
            llvm::map_to_vector(matrices.drop_back(), [&](Value input) {
              return readInput(b, input, grid, place);
            });
        Value tile =
            applyToTiles(b, op.getFunction().front(), tiles, grid.tile).front();
        tile = narrowTile(b, tile, result.getElementType());
        StoreOp::create(b, tile, getMatrix(b, matrices.back(), place.matrix),
                        place.origin[0], place.origin[1], /*add=*/false,
                        b.getI64IntegerAttr(kMapRun));
      });
}
