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
  Value clip(Value view, const Window &window);
  /// Whether the function's matrices are read with no test of their alignment.
  bool hasWholeRuns() const { return width && width % kPatch == 0; }
  Value readPart(Value tensor, int64_t first, const Window &window);
  SmallVector<Value> applyFunction(const Window &window);
  Value compute(const Window &window);
  void store(Value tile, Value data, Value scale, IntPair origin,
             bool isTurned);
  void build();
  int64_t countResidentCtas();

  ImplicitLocOpBuilder &b;
  QuantizeBothWaysOp op;
  TileGrid grid;
  /// The columns of gate, or 0 if there is no function.
  int64_t width = 0;
  /// Tensors in the workspace: the groups' windows, and each tile's sums.
  Value windows, columnPartials, rowPartials;
  /// The kernel's matrix for each tensor.
  IRMapping matrices;
};
} // namespace

BothWays::BothWays(ImplicitLocOpBuilder &b, QuantizeBothWaysOp op)
    : b(b), op(op) {
  if (!op.getFunction().empty())
    width = op.getSource().getType().getDimSize(1) / 2;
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

Value BothWays::clip(Value view, const Window &window) {
  return windows ? ClipOp::create(b, view, Axis::Rows, window.end) : view;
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
  if (width) {
    type = MatrixType::get(b.getContext(),
                           {type.getShape()[0], width * op.countParts()},
                           type.getElementType());
    view = CycleOp::create(b, type, view, first, width);
  }
  if (op.getGather() && tensor == op.getSource())
    view = TakeOp::create(b, view, Axis::Rows, matrices.lookup(op.getGather()));
  return widen(b,
               ReadOp::create(b, grid.tile.clone(type.getElementType()),
                              clip(view, window), window.first,
                              window.place.origin[1],
                              b.getI64IntegerAttr(kPatch),
                              AxisAttr::get(b.getContext(), Axis::Columns),
                              /*padded=*/hasWholeRuns()),
               b.getF32Type());
}

/// A tile for each value that the function yields.
SmallVector<Value> BothWays::applyFunction(const Window &window) {
  SmallVector<Value> tiles = {readPart(op.getSource(), 0, window),
                              readPart(op.getSource(), width, window)};
  for (Value input : op.getInputs())
    tiles.push_back(readPart(input, 0, window));
  return applyToTiles(b, op.getFunction().front(), tiles, grid.tile);
}

/// The tile of x. It stores the tile's part of any row sums.
Value BothWays::compute(const Window &window) {
  if (!width)
    return readPart(op.getSource(), 0, window);
  Int column = window.place.origin[1];
  int64_t columns = grid.tile.getDimSize(1), parts = op.countParts();
  auto keep = [&](Value tile, int64_t end, Value filling) {
    return keepInside(b, tile, Axis::Columns, column, Int(b, end), filling);
  };
  auto sumRows = [&](Value terms) {
    auto block = b.getAttr<SpanAttr>(1, columns);
    StoreBlocksOp::create(
        b, reduce(b, Reduction::Sum, terms, block),
        clip(TransposeOp::create(b, matrices.lookup(rowPartials)), window),
        window.first, column, block);
  };

  if (width % columns != 0) {
    SmallVector<Value> tiles = applyFunction(window);
    Value zero = splat(b, grid.tile, 0);
    if (rowPartials)
      sumRows(keep(tiles.back(), width, zero));
    // Past the edge, the inputs need not repeat the same elements.
    return keep(parts == 1 ? tiles[0] : keep(tiles[0], width, tiles[1]),
                width * parts, zero);
  }
  // The tile lies in one part, and what only the other needs is dead code.
  auto computePart = [&](int64_t part) -> SmallVector<Value> {
    SmallVector<Value> tiles = applyFunction(window);
    if (rowPartials && part == 0)
      sumRows(tiles.back());
    return {tiles[part]};
  };
  if (parts == 1)
    return computePart(0).front();
  return emitChoice(
             b, column < width, [&] { return computePart(0); },
             [&] { return computePart(1); })
      .front();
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
                   !getElement(scale).isF32(), isTurned);
  // The scales go first, to free their registers for the rows' addresses.
  StoreBlocksOp::create(b, scales, scale, origin[0], origin[1], block);
  StoreOp::create(b, narrow, data, origin[0], origin[1], /*add=*/false,
                  b.getI64IntegerAttr(kPatch), /*padded=*/false, isTurned);
}

void BothWays::build() {
  Window window = locate();
  Int paddedRow = window.place.origin[0], column = window.place.origin[1];
  auto getView = [&](Value tensor) {
    return getMatrix(b, matrices.lookup(tensor), window.place.matrix);
  };
  auto storeTurned = [&](Value tile) {
    Value data = TransposeOp::create(b, getView(op.getTransposedData())),
          scale = TransposeOp::create(b, getView(op.getTransposedScale()));
    store(tile, data, scale, {paddedRow, column}, /*isTurned=*/true);
  };
  auto keepGroup = [&](Value tile) {
    return keepInside(b, tile, Axis::Rows, window.first, window.groupEnd,
                      splat(b, grid.tile, 0));
  };

  auto quantize = [&] {
    Value tile = compute(window);
    // Otherwise the rows past the end repeat the last, which changes no amax.
    if (!windows && (columnPartials || op.getGather() || width))
      tile = keepGroup(tile);
    Value data = clip(getView(op.getData()), window),
          scale = clip(getView(op.getScale()), window);
    store(tile, data, scale, {window.first, column}, /*isTurned=*/false);

    if (windows)
      tile = keepGroup(tile);
    if (columnPartials) {
      auto block = b.getAttr<SpanAttr>(grid.tile.getDimSize(0), 1);
      StoreBlocksOp::create(b, reduce(b, Reduction::Sum, tile, block),
                            getView(columnPartials), paddedRow, column, block);
    }
    if (op.getTransposedData())
      storeTurned(tile);
  };
  if (!windows)
    return quantize();
  // The last windows may be empty, and then are only padding.
  emitIf(b, window.first < window.end, quantize,
         [&] { storeTurned(splat(b, grid.tile, 0)); });
}

/// With two, one loads while the other computes. Half of an SM's registers
/// barely hold a tile, though, and ptxas spills if more is asked.
int64_t BothWays::countResidentCtas() {
  int64_t columns = op.getSource().getType().getShape().back();
  bool isRagged = ShapedType::isDynamic(columns) || columns % kPatch != 0 ||
                  width % grid.tile.getDimSize(1) != 0;
  bool roundsScales = !op.getScale().getType().getElementType().isF32();
  return isRagged || (op.countParts() > 1 && roundsScales) ? 1 : 2;
}

SmallVector<Value> BothWays::emit() {
  SmallVector<Value> inputs = {op.getSource()};
  llvm::append_range(inputs, op.getInputs());
  for (Value input : inputs)
    if (hasWholeRuns() && !isBroadcast(input, Axis::Columns))
      require(b, IsAlignedOp::create(b, input),
              "the rows of a function's matrices must start on 16 bytes");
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
  written.front().getDefiningOp<KernelOp>().setResidentCtas(
      countResidentCtas());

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
