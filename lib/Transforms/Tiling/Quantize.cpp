//===- Quantize.cpp - The tile program of fp8gemm.quantize ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// One kernel reads a tile, finds its blocks' amaxes and stores it, with the ops
// that a matmul's epilogue uses. If a block is larger than a tile, an earlier
// kernel gathers the amaxes in the workspace, as it does for a global scale.
//
//===----------------------------------------------------------------------===//

#include "Tiling/Helpers.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// The elements of one access: 16 bytes of bf16, or 8 of the result.
static constexpr int64_t kRun = 8;

namespace {
class Quantizer {
public:
  Quantizer(ImplicitLocOpBuilder &b, QuantizeOp op);

  SmallVector<Value> emit();

private:
  bool hasBlocksBeyondTile();
  Value emitAmaxes(ValueRange inputs, Value ctas);

  // These build the inside of a kernel. Its matrices start with the sources,
  // their scale and the groups' windows.
  Value getWindows(ValueRange matrices);
  IntPair getSizes(ValueRange matrices);
  Value getSource(ValueRange matrices, Int matrix);
  Value applyScales(Value tile, ValueRange matrices,
                    const TileGrid::Place &place, IntPair ends);
  struct Loaded {
    Value tile;
    TileGrid::Place place;
  };
  Loaded loadTile(ValueRange matrices);
  /// Where the tile's amaxes lie in the workspace, which has a row of them for
  /// each matrix.
  struct Entries {
    Value matrix;
    IntPair origin;
    SpanAttr block;
  };
  Entries locateAmaxes(Value amaxes, const TileGrid::Place &place);
  void buildPacked(Value tile, Value outerAmax, ValueRange results,
                   const TileGrid::Place &place);
  void buildQuantize(ValueRange matrices);

  ImplicitLocOpBuilder &b;
  QuantizeOp op;
  /// What a scale covers, and what a global scale does or else the same.
  SpanAttr block, outer;
  TileGrid grid;
};
} // namespace

/// A thread loads runs along `loadAxis` and stores runs along K, so it
/// transposes in its registers, and its warp moves whole sectors on both sides.
static RankedTensorType chooseTile(QuantizeOp op, Axis loadAxis) {
  auto get = [&](int64_t rows, const Twine &threads) {
    return getPatternType(
        getPatchLayout(op.getContext(), {rows, kRun}, threads.str()),
        Float32Type::get(op.getContext()));
  };
  // A warp takes 32 x 64, or 16 x 128, of a tile of 128 x 128.
  if (loadAxis == Axis::Rows)
    return get(kRun, "rrccccrr");
  if (op.getBlock().getRows() != 1)
    return get(kRun, "ccccrrrr");

  int64_t k = op.getResultOperand().getK();
  if (ShapedType::isDynamic(k))
    return get(4, "ccccrcc");
  // Each of 256 threads takes about four runs of a whole row, and at most
  // eight.
  if (op.getBlock().getK() == kWholeExtent && k <= 256 * 8 * kRun) {
    size_t bits = std::clamp<size_t>(
        llvm::Log2_64_Ceil(std::max<int64_t>(k / (4 * kRun), 1)), 4, 8);
    RankedTensorType pattern =
        get(1, std::string(bits, 'c') + std::string(8 - bits, 'r'));
    int64_t columns =
        llvm::alignTo(std::max<int64_t>(k, 1), pattern.getDimSize(1));
    return pattern.clone({pattern.getDimSize(0), columns});
  }
  // A warp takes 8 rows of 128, whose scales fill a sector. Four warps lie side
  // by side as far as that leaves none idle.
  int64_t blocks = llvm::divideCeilSigned(k, 128);
  return get(4, Twine("ccccr") + (blocks % 4 == 0   ? "cc"
                                  : blocks % 2 == 0 ? "cr"
                                                    : "rr"));
}

Quantizer::Quantizer(ImplicitLocOpBuilder &b, QuantizeOp op)
    : b(b), op(op), block(b.getAttr<SpanAttr>(op.getBlock().getRows(),
                                              op.getBlock().getK())) {
  BlockAttr global = op.getResultOperand().getGlobalBlock();
  outer = global ? b.getAttr<SpanAttr>(global.getRows(), global.getK()) : block;
  // A group may start at any row, where a run along K would not be aligned.
  bool loadsAlongRows =
      op.getGroups() ||
      op.getTranspose() != (op.getSourceLayout() == Layout::Columns);
  grid.fastest = loadsAlongRows ? Axis::Rows : Axis::Columns;
  grid.tile = chooseTile(op, grid.fastest);
  // Even an empty extent has a scale if one scale covers all of it.
  grid.isNeverEmpty = {outer.getRows() == kWholeExtent,
                       outer.getColumns() == kWholeExtent};
}

bool Quantizer::hasBlocksBeyondTile() {
  return llvm::any_of(std::array{Axis::Rows, Axis::Columns}, [&](Axis axis) {
    int64_t size = axis == Axis::Columns
                       ? op.getResultOperand().getK()
                       : op.getData().getType().getShape().end()[-2];
    return outer.along(axis) == kWholeExtent &&
           (ShapedType::isDynamic(size) ||
            size > grid.tile.getDimSize(getDimension(axis)));
  });
}

Value Quantizer::getWindows(ValueRange matrices) {
  return op.getGroups() ? matrices[op.getSourceScale() ? 2 : 1] : Value();
}

/// Of one matrix of the data.
IntPair Quantizer::getSizes(ValueRange matrices) {
  IntPair sizes = getMatrixSizes(b, matrices.front());
  if (op.getTranspose())
    std::swap(sizes[0], sizes[1]);
  if (Value windows = getWindows(matrices))
    sizes[1] = getMatrixSizes(b, windows)[1] * kGroupAlignment;
  return sizes;
}

/// It is oriented as the data is.
Value Quantizer::getSource(ValueRange matrices, Int matrix) {
  size_t sources = op.getSources().size();
  Value source = sources == 1
                     ? getMatrix(b, matrices.front(), matrix)
                     : SelectMatrixOp::create(b, matrix, matrices.front(),
                                              matrices.slice(1, sources - 1));
  return op.getTranspose() ? TransposeOp::create(b, source) : source;
}

/// Multiplies by the source's own scales.
Value Quantizer::applyScales(Value tile, ValueRange matrices,
                             const TileGrid::Place &place, IntPair ends) {
  Scales scales = *op.getSourceScales();
  int64_t rows = scales.block.getRows(), sizeK = scales.block.getK();
  Value matrix =
      viewScales(b, getMatrix(b, matrices[1], place.matrix), scales.layout,
                 rows, sizeK, getMatrixSizes(b, matrices.front()));
  auto orient = [&](int64_t x, int64_t y) {
    return op.getTranspose() ? b.getAttr<SpanAttr>(y, x)
                             : b.getAttr<SpanAttr>(x, y);
  };
  if (op.getTranspose())
    matrix = TransposeOp::create(b, matrix);
  Value loaded = ReadBlocksOp::create(
      b, grid.tile.clone(cast<MatrixType>(matrix.getType()).getElementType()),
      matrix, place.origin[0], place.origin[1], orient(rows, sizeK),
      orient(op.getGroups() ? 1 : rows, sizeK));
  loaded = widen(b, loaded, b.getF32Type());
  // A row past the source's last may repeat another row than its scale does.
  int64_t down = op.getTranspose() ? 1 : 0;
  loaded = keepInside(b, loaded, static_cast<Axis>(down), place.origin[down],
                      ends[down], splat(b, grid.tile, 0));
  return arith::MulFOp::create(b, tile, loaded);
}

/// What lies outside the source repeats elements of the same block, or is in no
/// block that is stored. A group is followed by zeros.
Quantizer::Loaded Quantizer::loadTile(ValueRange matrices) {
  IntPair ends = getSizes(matrices);
  TileGrid::Place place = grid.locate(b, ends,
                                      op.getData().getType().getRank() == 3),
                  inSource = place;
  Value source = getSource(matrices, place.matrix);
  bool mayMakeWeights = op.getElement() || block.getRows() != 1 ||
                        op.getTranspose() || op.stacksSources();
  AwaitKernelOp::create(b, /*release_next=*/!mayMakeWeights);

  if (Value windows = getWindows(matrices)) {
    auto [first, count] = readWindow(b, windows, place.origin[1]);
    inSource.origin[1] = first;
    ends[1] = first + count;
    source = ClipOp::create(b, source, Axis::Columns, ends[1]);
  }

  auto read = [&]() -> SmallVector<Value> {
    Value tile = ReadOp::create(
        b, grid.tile.clone(getElementTypeOrSelf(op.getSources().front())),
        source, inSource.origin[0], inSource.origin[1],
        b.getI64IntegerAttr(kRun), AxisAttr::get(b.getContext(), grid.fastest));
    tile = widen(b, tile, b.getF32Type());
    if (op.getSourceScale())
      tile = applyScales(tile, matrices, inSource, ends);
    return {tile};
  };
  // Only a group's padding, or an extent that one scale covers, can be empty.
  Int isOccupied(b, 1, b.getI1Type());
  for (int64_t i : {0, 1})
    if (grid.isNeverEmpty[i] || (op.getGroups() && i == 1))
      isOccupied = isOccupied & (inSource.origin[i] < ends[i]);
  auto zeros = [&]() -> SmallVector<Value> { return {splat(b, grid.tile, 0)}; };
  Value tile = matchPattern(Value(isOccupied), m_One())
                   ? read().front()
                   : emitChoice(b, isOccupied, read, zeros).front();
  if (op.getGroups())
    tile = keepInside(b, tile, Axis::Columns, inSource.origin[1], ends[1],
                      splat(b, grid.tile, 0));
  return {tile, place};
}

/// One axis has a single block. Along that axis, each matrix counts as a block
/// of a tile's size.
Quantizer::Entries Quantizer::locateAmaxes(Value amaxes,
                                           const TileGrid::Place &place) {
  int64_t rows = grid.tile.getDimSize(0), columns = grid.tile.getDimSize(1);
  if (outer.getRows() != kWholeExtent)
    return {TransposeOp::create(b, amaxes),
            {place.origin[0], place.matrix * columns},
            b.getAttr<SpanAttr>(outer.getRows(), columns)};
  Int column = outer.getColumns() == kWholeExtent ? Int(b, 0) : place.origin[1];
  return {amaxes,
          {place.matrix * rows, column},
          b.getAttr<SpanAttr>(rows, outer.getColumns())};
}

/// `results` are the data, the scales and any global scale.
void Quantizer::buildPacked(Value tile, Value outerAmax, ValueRange results,
                            const TileGrid::Place &place) {
  auto [row, k] = place.origin;
  auto store = [&](Value scale, Value result, SpanAttr span) {
    StoreBlocksOp::create(b, scale, getMatrix(b, result, place.matrix),
                          place.origin[0], place.origin[1], span);
  };
  auto divide = [&](Value values, Value divisor) -> Value {
    Value one = splat(b, grid.tile, 1);
    return arith::MulFOp::create(
        b, values,
        arith::DivFOp::create(b, one, widen(b, divisor, b.getF32Type())));
  };
  Type element = op.getElement(),
       scaleElement = getElementTypeOrSelf(op.getScale());
  Value scale;
  if (op.getGlobalScale()) {
    // The scales that f32 would have are themselves quantized, to e4m3.
    Value unit = splat(b, grid.tile, 1 / getRange(element).second);
    Value largest = arith::MulFOp::create(b, outerAmax, unit);
    Value global = FitScaleOp::create(b, grid.tile, largest, scaleElement);
    scale = arith::MulFOp::create(b, findAmaxes(b, tile, block), unit);
    scale = NarrowOp::create(b, grid.tile.clone(scaleElement), scale, largest);
    store(global, results[2], outer);
    tile = divide(tile, global);
  } else if (op.getResultScales().arePowersOfTwo()) {
    scale = FitScaleOp::create(b, grid.tile.clone(scaleElement), outerAmax,
                               element);
  } else {
    scale = narrowTile(b, FitScaleOp::create(b, grid.tile, outerAmax, element),
                       scaleElement);
  }
  Value data = PackTileOp::create(b, getPackedType(grid.tile),
                                  divide(tile, scale), element);
  StoreOp::create(b, data, getMatrix(b, results[0], place.matrix), row, k / 2,
                  /*add=*/false, b.getI64IntegerAttr(kRun / 2));
  store(scale, results[1], block);
}

void Quantizer::buildQuantize(ValueRange matrices) {
  auto [tile, place] = loadTile(matrices);
  size_t results = op.getGlobalScale() ? 3 : 2;
  Value amax;
  if (hasBlocksBeyondTile()) {
    Entries at = locateAmaxes(matrices.drop_back(results).back(), place);
    amax = ReadBlocksOp::create(b, grid.tile, at.matrix, at.origin[0],
                                at.origin[1], at.block, at.block);
  } else {
    amax = findAmaxes(b, tile, outer);
  }
  if (op.getElement())
    return buildPacked(tile, amax, matrices.take_back(results), place);

  Scales scales = op.getResultScales();
  auto [data, scale] =
      quantizeTile(b, tile, amax, getElementTypeOrSelf(op.getData()),
                   scales.arePowersOfTwo());
  StoreOp::create(b, data, getMatrix(b, matrices.end()[-2], place.matrix),
                  place.origin[0], place.origin[1],
                  /*add=*/false, b.getI64IntegerAttr(kRun));
  Value destination =
      viewScales(b, getMatrix(b, matrices.back(), place.matrix), scales.layout,
                 /*every=*/1, block.getColumns(), getSizes(matrices));
  StoreBlocksOp::create(
      b, scale, destination, place.origin[0], place.origin[1],
      b.getAttr<SpanAttr>(scales.getRowsPerEntry(), block.getColumns()));
}

Value Quantizer::emitAmaxes(ValueRange inputs, Value ctas) {
  IntPair sizes = getMatrixSizes(b, op.getData());
  Int matrices = countMatrices(b, op.getData());
  Int count = countBlocks(sizes[0], outer.getRows());
  count = count * countBlocks(sizes[1], outer.getColumns());
  Value amaxes = WorkspaceOp::create(
      b, {getAsOpFoldResult(matrices), getAsOpFoldResult(count)},
      b.getF32Type());

  TileGrid lines{getPatternType(
      getPatchLayout(b.getContext(), {1, 1}, "cccccccc"), b.getF32Type())};
  auto clear = [&](ValueRange arguments) {
    IntPair origin =
        lines.locate(b, getMatrixSizes(b, arguments[0]), /*isStack=*/false)
            .origin;
    AwaitKernelOp::create(b);
    StoreOp::create(b, splat(b, lines.tile, 0), arguments[0], origin[0],
                    origin[1]);
  };
  amaxes = emitKernel(
      b, "clear_amaxes", {}, amaxes,
      lines.countCtas(Int(b, 1, b.getIndexType()), {matrices, count}),
      lines.tile, clear)[0];

  return emitKernel(b, "find_amaxes", inputs, amaxes, ctas, grid.tile,
                    [&](ValueRange arguments) {
                      Loaded loaded = loadTile(arguments);
                      Entries at = locateAmaxes(arguments.back(), loaded.place);
                      StoreBlocksOp::create(
                          b, findAmaxes(b, loaded.tile, outer), at.matrix,
                          at.origin[0], at.origin[1], at.block, /*max=*/true);
                    })[0];
}

SmallVector<Value> Quantizer::emit() {
  Int matrices = countMatrices(b, op.getData());
  IntPair sizes = getMatrixSizes(b, op.getData());
  sizes[1] = sizes[1] * op.getResultOperand().getPacking();
  Int ctas = grid.countCtas(matrices, sizes);
  SmallVector<Value> inits = {op.getData(), op.getScale()};
  if (op.getGlobalScale())
    inits.push_back(op.getGlobalScale());
  SmallVector<Value> inputs = op.getSources(), results(inits.size());
  if (op.getSourceScale())
    inputs.push_back(op.getSourceScale());
  if (op.getGroups()) {
    PlanGroupsOp plan = emitWindows(
        b, op.getSources().front(), *op.getGrouping(), op.getGroups(),
        op.getData(), op.getPaddedCounts(), /*spare=*/0);
    inputs.push_back(plan.getWindows());
    results.push_back(plan.getCounts());
  }
  if (hasBlocksBeyondTile())
    inputs.push_back(emitAmaxes(inputs, ctas));
  ResultRange written =
      emitKernel(b, "quantize", inputs, inits, ctas, grid.tile,
                 [&](ValueRange arguments) { buildQuantize(arguments); });
  llvm::copy(written, results.begin());
  return results;
}

SmallVector<Value> fp8gemm::emitTileProgram(ImplicitLocOpBuilder &b,
                                            QuantizeOp op) {
  return Quantizer(b, op).emit();
}
