//===- Combine.cpp - The weighted sum of a token's slots ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tiling/Helpers.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// The elements of one access, which are 16 bytes.
static constexpr int64_t kSumRun = 8;

/// A CTA takes a piece of one token's row. `matrices` are the op's operands.
static void buildCombine(ImplicitLocOpBuilder &b, ValueRange matrices,
                         const TileGrid &grid) {
  Value source = matrices[0], rows = matrices[1], weights = matrices[2],
        result = matrices[3];
  auto getTile = [&](Value matrix) {
    return RankedTensorType(grid.tile).clone(
        cast<MatrixType>(matrix.getType()).getElementType());
  };
  auto [token, column] =
      grid.locate(b, getMatrixSizes(b, result), /*isStack=*/false).origin;
  AwaitKernelOp::create(b, /*release_next=*/true);

  // All loads come first, so that a thread waits for memory only twice.
  struct Slot {
    Int row;
    Value values, weight;
  };
  SmallVector<Slot> slots;
  int64_t width = grid.tile.getDimSize(1);
  auto wholeTile = b.getAttr<SpanAttr>(1, width);
  for (int64_t i : llvm::seq(cast<MatrixType>(rows.getType()).getShape()[1])) {
    Int row(b,
            ReadElementOp::create(b, b.getI32Type(), rows, token, Int(b, i)));
    Value values = ReadOp::create(
        b, getTile(source), source, row, column, b.getI64IntegerAttr(kSumRun),
        AxisAttr::get(b.getContext(), Axis::Columns), /*padded=*/true);
    slots.push_back(
        {row, values,
         ReadBlocksOp::create(b, getTile(weights), weights, token,
                              Int(b, i * width), wholeTile, wholeTile)});
  }

  // A slot with no row has read the last one, which may hold anything.
  Value sum = splat(b, grid.tile, 0);
  for (const Slot &slot : slots) {
    Value values = widen(b, slot.values, b.getF32Type());
    Value more = math::FmaOp::create(
        b, values, widen(b, slot.weight, b.getF32Type()), sum);
    sum = arith::SelectOp::create(b, slot.row != -1, more, sum);
  }
  if (getTile(result) != grid.tile)
    sum = arith::TruncFOp::create(b, getTile(result), sum);
  StoreOp::create(b, sum, result, token, column, /*add=*/false,
                  b.getI64IntegerAttr(kSumRun));
}

SmallVector<Value> fp8gemm::emitTileProgram(ImplicitLocOpBuilder &b,
                                            CombineOp op) {
  TileGrid grid{getPatternType(
      getPatchLayout(b.getContext(), {1, kSumRun}, "ccccccc"), b.getF32Type())};
  Int ctas = grid.countCtas(countMatrices(b, op.getInit()),
                            getMatrixSizes(b, op.getInit()));
  return emitKernel(
      b, "combine", op->getOperands().drop_back(), op.getInit(), ctas,
      grid.tile, [&](ValueRange matrices) { buildCombine(b, matrices, grid); });
}
