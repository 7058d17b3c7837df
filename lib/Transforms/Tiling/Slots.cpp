//===- Slots.cpp - Between tokens and their slots' rows -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// In both kernels a CTA takes a piece of one token's row.
//
//===----------------------------------------------------------------------===//

#include "Tiling/Helpers.h"
#include "fp8gemm/Transforms/MoeMatmuls.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// The 16-bit elements of one access, which are 16 bytes.
static constexpr int64_t kWideRun = 8;

static SmallVector<Int> readRows(ImplicitLocOpBuilder &b, Value rows, Int token,
                                 bool early) {
  auto type = cast<MatrixType>(rows.getType());
  return llvm::map_to_vector(llvm::seq(type.getShape()[1]), [&](int64_t slot) {
    return Int(b, ReadElementOp::create(b, type.getElementType(), rows, token,
                                        Int(b, slot), early));
  });
}

/// The type of a tile of `matrix`.
static RankedTensorType getTileOf(const TileGrid &grid, Value matrix) {
  return RankedTensorType(grid.tile).clone(
      cast<MatrixType>(matrix.getType()).getElementType());
}

/// `matrices` are the op's operands.
static void buildQuantizeSlots(ImplicitLocOpBuilder &b, ValueRange matrices,
                               const TileGrid &grid) {
  Value source = matrices[0], data = matrices[2], scales = matrices[3];
  auto [token, column] =
      grid.locate(b, getMatrixSizes(b, source), /*isStack=*/false).origin;
  AwaitKernelOp::create(b, /*release_next=*/true);
  SmallVector<Int> rows = readRows(b, matrices[1], token, /*early=*/false);
  Value tile = ReadOp::create(b, getTileOf(grid, source), source, token, column,
                              b.getI64IntegerAttr(kWideRun),
                              AxisAttr::get(b.getContext(), Axis::Columns));
  tile = widen(b, tile, b.getF32Type());

  auto block = b.getAttr<SpanAttr>(
      1, MoeMatmuls::getActivationBlock(b.getContext()).getK());
  auto [narrow, scale] =
      quantizeTile(b, tile, findAmaxes(b, tile, block),
                   getTileOf(grid, data).getElementType(),
                   !getTileOf(grid, scales).getElementType().isF32());
  // A row of -1 lies outside the results, and so is not stored.
  for (Int row : rows) {
    StoreOp::create(b, narrow, data, row, column, /*add=*/false,
                    b.getI64IntegerAttr(2 * kWideRun), /*padded=*/true);
    StoreBlocksOp::create(b, scale, scales, row, column, block);
  }
}

SmallVector<Value> fp8gemm::emitTileProgram(ImplicitLocOpBuilder &b,
                                            QuantizeSlotsOp op) {
  TileGrid grid{getPatternType(
      getPatchLayout(b.getContext(), {1, 2 * kWideRun}, "cccccc"),
      b.getF32Type())};
  Int ctas = grid.countCtas(countMatrices(b, op.getSource()),
                            getMatrixSizes(b, op.getSource()));
  return emitKernel(
      b, "quantize_slots", op->getOperands().take_front(2),
      op->getOperands().take_back(2), ctas, grid.tile,
      [&](ValueRange matrices) { buildQuantizeSlots(b, matrices, grid); });
}

static bool hasWholeRuns(CombineOp op) {
  int64_t columns = op.getSource().getType().getDimSize(1);
  return ShapedType::isStatic(columns) && columns % kWideRun == 0;
}

/// `matrices` are the op's operands.
static void buildCombine(ImplicitLocOpBuilder &b, CombineOp op,
                         ValueRange matrices, const TileGrid &grid) {
  Value source = matrices[0], result = matrices.back();
  Value weights = op.getWeights() ? matrices[2] : nullptr;
  auto [token, column] =
      grid.locate(b, getMatrixSizes(b, result), /*isStack=*/false).origin;

  // With the routing read early, a thread then waits for memory only once.
  Int isSettled(b, IsSettledOp::create(b, matrices[1]));
  if (weights)
    isSettled = isSettled & Int(b, IsSettledOp::create(b, weights));
  emitIf(b, isSettled == 0, [&] { AwaitKernelOp::create(b); });
  SmallVector<Int> rows = readRows(b, matrices[1], token, /*early=*/true);
  if (std::optional<uint64_t> experts = op.getExperts())
    for (auto [slot, row] : llvm::enumerate(rows)) {
      Int own = token * rows.size() + slot;
      Int none(b, -1);
      row = (row < *experts).select(own, none);
    }
  int64_t width = grid.tile.getDimSize(1);
  auto wholeTile = b.getAttr<SpanAttr>(1, width);
  SmallVector<Value> factors, terms;
  for (int64_t slot : llvm::seq<int64_t>(rows.size()))
    factors.push_back(
        !weights ? splat(b, grid.tile, 1)
                 : ReadBlocksOp::create(b, getTileOf(grid, weights), weights,
                                        token, Int(b, slot * width), wholeTile,
                                        wholeTile, /*early=*/true));
  AwaitKernelOp::create(b, /*release_next=*/true);
  for (Int row : rows)
    terms.push_back(ReadOp::create(b, getTileOf(grid, source), source, row,
                                   column, b.getI64IntegerAttr(kWideRun),
                                   AxisAttr::get(b.getContext(), Axis::Columns),
                                   /*padded=*/hasWholeRuns(op)));

  // A slot with no row has read the last one, which may hold anything.
  Value sum = splat(b, grid.tile, 0);
  for (auto [row, factor, term] : llvm::zip(rows, factors, terms)) {
    Value wide = widen(b, term, b.getF32Type());
    Value more =
        math::FmaOp::create(b, wide, widen(b, factor, b.getF32Type()), sum);
    sum = arith::SelectOp::create(b, row != -1, more, sum);
  }
  sum = narrowTile(b, sum, getTileOf(grid, result).getElementType());
  StoreOp::create(b, sum, result, token, column, /*add=*/false,
                  b.getI64IntegerAttr(kWideRun));
}

SmallVector<Value> fp8gemm::emitTileProgram(ImplicitLocOpBuilder &b,
                                            CombineOp op) {
  if (hasWholeRuns(op))
    require(b, IsAlignedOp::create(b, op.getSource()),
            "the rows to combine must start on 16 bytes");
  TileGrid grid{
      getPatternType(getPatchLayout(b.getContext(), {1, kWideRun}, "ccccccc"),
                     b.getF32Type())};
  Int ctas = grid.countCtas(countMatrices(b, op.getInit()),
                            getMatrixSizes(b, op.getInit()));
  ResultRange sum =
      emitKernel(b, "combine", op->getOperands().drop_back(), op.getInit(),
                 ctas, grid.tile, [&](ValueRange matrices) {
                   buildCombine(b, op, matrices, grid);
                 });
  // To save registers, ptxas would wait for each slot's row in turn.
  constexpr int64_t kUsualSlots = 8;
  sum.front().getDefiningOp<KernelOp>().setResidentCtas(
      op.getRows().getType().getDimSize(1) <= kUsualSlots ? 8 : 4);
  return sum;
}
