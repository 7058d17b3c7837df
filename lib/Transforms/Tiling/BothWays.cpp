//===- BothWays.cpp - The tile program of fp8gemm.quantize_both_ways ------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A CTA computes a tile of x in registers, and finds its amaxes along both
// axes. Sums are left for each tile in the workspace, and a later kernel adds
// them up.
//
//===----------------------------------------------------------------------===//

#include "Tiling/Helpers.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// A thread's patch is square, so that it holds runs along both axes.
static constexpr int64_t kPatch = 8;

namespace {
class BothWays {
public:
  BothWays(ImplicitLocOpBuilder &b, QuantizeBothWaysOp op);
  SmallVector<Value> emit();

private:
  /// Where a CTA's tile lies in x.
  struct Window {
    TileGrid::Place place;
    /// The tile's first row, and the row after its last.
    Int first, end;
    /// Its rows from here on belong to no group.
    Int groupEnd;
  };
  Window locate();
  Value read(Value view, const Window &window);
  Value readPart(Value tensor, int64_t first, const Window &window);
  SmallVector<Value> compute(const Window &window);
  void store(Value tile, Value data, Value scale, IntPair origin,
             bool isTurned);
  void build();

  ImplicitLocOpBuilder &b;
  QuantizeBothWaysOp op;
  TileGrid grid;
  /// Tensors in the workspace: the groups' windows, and each tile's sums.
  Value windows, columnPartials, rowPartials;
  /// The kernel's matrix for each tensor.
  IRMapping matrices;
};
} // namespace

BothWays::BothWays(ImplicitLocOpBuilder &b, QuantizeBothWaysOp op)
    : b(b), op(op) {
  // A warp takes 64 x 32 of the 128 x 128, which are whole sectors both ways.
  grid.tile = getPatternType(
      getPatchLayout(b.getContext(), {kPatch, kPatch}, "ccrrrrcc"),
      b.getF32Type());
}

BothWays::Window BothWays::locate() {
  IntPair sizes = getMatrixSizes(b, matrices.lookup(op.getData()));
  Int rows = sizes[0];
  if (windows)
    sizes[0] = getMatrixSizes(b, matrices.lookup(windows))[1] * kGroupAlignment;
  TileGrid::Place place =
      grid.locate(b, sizes, getRowDimension(op.getData()) == 1);
  // Its results may be the next kernel's weights, which that would load early.
  AwaitKernelOp::create(b, /*release_next=*/false);
  if (!windows)
    return {place, place.origin[0], rows, rows};
  auto [first, count] =
      readWindow(b, matrices.lookup(windows), place.origin[0]);
  Int groupEnd = first + count;
  return {place, first,
          (count == 0).select((first + kGroupAlignment).min(rows), groupEnd),
          groupEnd};
}

Value BothWays::read(Value view, const Window &window) {
  auto type = cast<MatrixType>(view.getType());
  RankedTensorType tile = grid.tile.clone(type.getElementType());
  if (windows)
    view = ClipOp::create(b, view, Axis::Rows, window.end);
  return widen(b,
               ReadOp::create(b, tile, view, window.first,
                              window.place.origin[1],
                              b.getI64IntegerAttr(kPatch),
                              AxisAttr::get(b.getContext(), Axis::Columns)),
               b.getF32Type());
}

/// An argument of the function, from the W columns of `tensor` at `first`. It
/// is repeated for each part of x, whose CTAs are neighbors and share it in L2.
Value BothWays::readPart(Value tensor, int64_t first, const Window &window) {
  Value view = getMatrix(b, matrices.lookup(tensor), window.place.matrix);
  auto type = cast<MatrixType>(view.getType());
  if (type.getShape()[1] == 1 && tensor != op.getSource()) {
    auto row = b.getAttr<SpanAttr>(1, kWholeExtent);
    return widen(b,
                 ReadBlocksOp::create(b, grid.tile.clone(type.getElementType()),
                                      view, window.first,
                                      window.place.origin[1], row, row),
                 b.getF32Type());
  }
  if (!op.getFunction().empty()) {
    int64_t width = op.getSource().getType().getDimSize(1) / 2;
    type = MatrixType::get(b.getContext(),
                           {type.getShape()[0], width * op.countParts()},
                           type.getElementType());
    view = CycleOp::create(b, type, view, first, width);
  }
  if (op.getGather() && tensor == op.getSource())
    view = TakeOp::create(b, view, Axis::Rows, matrices.lookup(op.getGather()));
  return read(view, window);
}

/// The tile of x, and then any terms of the row sums.
SmallVector<Value> BothWays::compute(const Window &window) {
  SmallVector<Value> tiles = {readPart(op.getSource(), 0, window)};
  if (op.getFunction().empty())
    return tiles;
  int64_t width = op.getSource().getType().getDimSize(1) / 2;
  tiles.push_back(readPart(op.getSource(), width, window));
  for (Value input : op.getInputs())
    tiles.push_back(readPart(input, 0, window));
  tiles = applyToTiles(b, op.getFunction().front(), tiles, grid.tile);

  auto keep = [&](Value tile, int64_t end, Value filling) {
    return keepInside(b, tile, Axis::Columns, window.place.origin[1],
                      Int(b, end), filling);
  };
  int64_t parts = op.countParts();
  SmallVector<Value> results = {parts == 1 ? tiles[0]
                                           : keep(tiles[0], width, tiles[1])};
  // Past the edge, the inputs need not repeat the same elements.
  if (width * parts % grid.tile.getDimSize(1) != 0)
    results[0] = keep(results[0], width * parts, splat(b, grid.tile, 0));
  if (rowPartials)
    results.push_back(keep(tiles.back(), width, splat(b, grid.tile, 0)));
  return results;
}

/// `data` and `scale` are views that are oriented as x is.
void BothWays::store(Value tile, Value data, Value scale, IntPair origin,
                     bool isTurned) {
  int64_t rows = op.getBlock().getRows(), k = op.getBlock().getK();
  auto block =
      isTurned ? b.getAttr<SpanAttr>(k, rows) : b.getAttr<SpanAttr>(rows, k);
  auto getElement = [](Value view) {
    return cast<MatrixType>(view.getType()).getElementType();
  };
  auto [narrow, scales] =
      quantizeTile(b, tile, findAmaxes(b, tile, block), getElement(data),
                   !getElement(scale).isF32());
  StoreOp::create(b, narrow, data, origin[0], origin[1], /*add=*/false,
                  b.getI64IntegerAttr(kPatch), /*padded=*/false, isTurned);
  StoreBlocksOp::create(b, scales, scale, origin[0], origin[1], block);
}

void BothWays::build() {
  Window window = locate();
  Int paddedRow = window.place.origin[0], column = window.place.origin[1];
  auto getView = [&](Value tensor) {
    return getMatrix(b, matrices.lookup(tensor), window.place.matrix);
  };
  auto clip = [&](Value view) -> Value {
    return windows ? ClipOp::create(b, view, Axis::Rows, window.end) : view;
  };
  auto turn = [&](Value tensor) -> Value {
    return TransposeOp::create(b, getView(tensor));
  };

  auto computeAndSum = [&]() -> SmallVector<Value> {
    SmallVector<Value> tiles = compute(window);
    if (rowPartials) {
      auto block = b.getAttr<SpanAttr>(1, grid.tile.getDimSize(1));
      StoreBlocksOp::create(
          b, reduce(b, Reduction::Sum, tiles.pop_back_val(), block),
          clip(turn(rowPartials)), window.first, column, block);
    }
    return tiles;
  };
  // The last windows may be empty.
  Value tile = windows ? emitChoice(b, window.first < window.end, computeAndSum,
                                    [&]() -> SmallVector<Value> {
                                      return {splat(b, grid.tile, 0)};
                                    })
                             .front()
                       : computeAndSum().front();
  auto keepGroup = [&] {
    return keepInside(b, tile, Axis::Rows, window.first, window.groupEnd,
                      splat(b, grid.tile, 0));
  };
  // Otherwise the rows past the end repeat the last one, which changes no amax.
  if (!windows &&
      (columnPartials || op.getGather() || !op.getFunction().empty()))
    tile = keepGroup();
  store(tile, clip(getView(op.getData())), clip(getView(op.getScale())),
        {window.first, column},
        /*isTurned=*/false);

  if (windows)
    tile = keepGroup();
  if (op.getTransposedData())
    store(tile, turn(op.getTransposedData()), turn(op.getTransposedScale()),
          {paddedRow, column},
          /*isTurned=*/true);
  if (columnPartials) {
    auto block = b.getAttr<SpanAttr>(grid.tile.getDimSize(0), 1);
    StoreBlocksOp::create(b, reduce(b, Reduction::Sum, tile, block),
                          getView(columnPartials), paddedRow, column, block);
  }
}

SmallVector<Value> BothWays::emit() {
  SmallVector<Value> inputs = {op.getSource()};
  llvm::append_range(inputs, op.getInputs());
  IntPair sizes = getMatrixSizes(b, op.getData()), covered = sizes;
  if (op.getGather()) {
    inputs.push_back(op.getGather());
    Int hasRows = getSize(b, op.getSource(), 0) != 0;
    require(b, hasRows | (sizes[0] == 0), "there are no rows to gather");
  }
  Value counts;
  if (op.getGroups()) {
    // The rows of no group may need one more window than the padding leaves.
    PlanGroupsOp plan =
        emitWindows(b, op.getData(), *op.getGrouping(), op.getGroups(),
                    op.getTransposedData(), op.getPaddedCounts(), /*spare=*/1);
    inputs.push_back(windows = plan.getWindows());
    counts = plan.getCounts();
    covered[0] = getSize(b, windows, 1) * kGroupAlignment;
  }

  SmallVector<Value> inits = {op.getData(), op.getScale()};
  if (op.getTransposedData())
    inits.append({op.getTransposedData(), op.getTransposedScale()});
  size_t quantized = inits.size();
  auto addPartials = [&](Int rows, Int columns) {
    return inits.emplace_back(WorkspaceOp::create(
        b, {getAsOpFoldResult(rows), getAsOpFoldResult(columns)},
        b.getF32Type()));
  };
  if (op.getColumnSums())
    columnPartials = addPartials(grid.countTiles(covered)[0], sizes[1]);
  if (op.getRowSums())
    rowPartials = addPartials(
        (getSize(b, op.getSource(), 1) / 2).ceilDiv(grid.tile.getDimSize(1)),
        sizes[0]);

  ResultRange written =
      emitKernel(b, "quantize_both_ways", inputs, inits,
                 grid.countCtas(countMatrices(b, op.getData()), covered),
                 grid.tile, [&](ValueRange arguments) {
                   matrices.map(llvm::concat<Value>(inputs, inits), arguments);
                   build();
                 });
  // One CTA loads while the other computes.
  written.front().getDefiningOp<KernelOp>().setResidentCtas(2);

  SmallVector<Value> results = written.take_front(quantized);
  if (counts)
    results.push_back(counts);
  if (columnPartials)
    results.push_back(
        emitSums(b, written[quantized], counts, op.getColumnSums()));
  if (rowPartials)
    results.push_back(emitSums(b, written.back(), nullptr, op.getRowSums()));
  return results;
}

SmallVector<Value> fp8gemm::emitTileProgram(ImplicitLocOpBuilder &b,
                                            QuantizeBothWaysOp op) {
  return BothWays(b, op).emit();
}
