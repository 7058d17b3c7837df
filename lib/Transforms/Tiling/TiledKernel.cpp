//===- TiledKernel.cpp - The tile loop and main loop of a matmul ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tiling/TiledKernel.h"

#include "Tiling/TileBuilders.h"
#include "fp8gemm/Schedule/Problem.h"

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
/// The arguments of the tile loop's body, after the row and the column.
enum TileArgument { KBegin = 2, KEnd, Group, GroupEnd };
} // namespace

/// A kernel takes a tensor as it was before any transposing, so that it knows
/// which way the memory is likely to run.
static std::pair<Value, bool> undoTransposes(Value tensor) {
  bool isTransposed = false;
  while (auto view = tensor.getDefiningOp<TransposedOp>()) {
    tensor = view.getSource();
    isTransposed = !isTransposed;
  }
  return {tensor, isTransposed};
}

TiledKernel::TiledKernel(MatmulOp op, MmaAttr mma, PlanAttr plan,
                         StringRef label, ValueRange extraInputs,
                         ValueRange inits)
    : op(op), b(op.getLoc(), op), schedule(*op.getSchedule()), mma(mma),
      quantizer(schedule.fuseQuantizer ? findQuantizer(op) : nullptr),
      inits(inits) {
  auto getSource = [](Value tensor) { return undoTransposes(tensor).first; };
  // TMA reads an operand just as it is given.
  auto inputs = llvm::to_vector_of<Value>(op->getOperands().take_front(
      op.getInitMutable().getOperandNumber() - op.getInputs().size()));
  for (const MatmulOperand &operand : op.getMatmulOperands())
    if (operand.packed)
      llvm::replace(inputs, Value(operand.scale), getSource(operand.scale));
  if (quantizer) {
    llvm::replace(inputs, Value(quantizer.getResult(0)),
                  Value(quantizer.getSources().front()));
    llvm::erase(inputs, quantizer.getResult(1));
  }
  for (ValueRange others : {ValueRange(op.getInputs()), extraInputs})
    llvm::append_range(inputs, llvm::map_range(others, getSource));
  for (Value tensor : {op.getGather(), op.getScatter(), op.getAGlobalScale(),
                       op.getBGlobalScale()})
    if (tensor)
      inputs.push_back(tensor);
  kernel =
      KernelOp::create(b, label, inputs, llvm::map_to_vector(inits, getSource));
  kernel.setScheduleAttr(op.getScheduleAttr());
  kernel.setPlanAttr(plan);
  kernel.setPaired(mma.isPaired());
  if (op.getGated())
    kernel.setProducts(2);
  // The call's arithmetic has been counted once already.
  if (op.getGroupValues() &&
      op.getGroupValues().getDefiningOp<DequantizeOp>()) {
    b.setInsertionPoint(kernel);
    kernel.getOperationsMutable().assign(Value(Int(b, 0, b.getIndexType())));
  }
  b.setInsertionPointToStart(kernel.getBody());
  buildTileLoop();
}

SmallVector<Value> TiledKernel::getResults() {
  ImplicitLocOpBuilder host(op.getLoc(), op);
  SmallVector<Value> results = kernel.getResults();
  for (auto [result, init] : llvm::zip(results, inits))
    if (undoTransposes(init).second)
      result = TransposedOp::create(host, result);
  return results;
}

RankedTensorType TiledKernel::getTileType(Type element) const {
  return RankedTensorType::get({schedule.tileM, schedule.tileN}, element);
}

Int TiledKernel::getOrigin(Axis axis) {
  return {b, tiles.getBody()->getArgument(getDimension(axis))};
}

Int TiledKernel::getExtent(Axis axis) {
  return {b, axis == Axis::Rows ? tiles.getRows() : tiles.getColumns()};
}

/// Null if the kernel does not take `tensor`.
Value TiledKernel::getArgument(Value tensor) {
  auto found = llvm::find(kernel->getOperands(), tensor);
  if (found == kernel->operand_end())
    return nullptr;
  return kernel.getBody()->getArgument(found - kernel->operand_begin());
}

/// The matrix of `tensor` for the tile's group; null for a null tensor.
Value TiledKernel::getView(Value tensor) {
  if (!tensor)
    return nullptr;
  auto [source, isTransposed] =
      getArgument(tensor) ? std::pair(tensor, false) : undoTransposes(tensor);
  Value matrix = getArgument(source);
  if (getRowDimension(tensor) != 0)
    matrix = GroupOp::create(b, matrix, tiles.getBody()->getArgument(Group));
  return isTransposed ? TransposeOp::create(b, matrix) : matrix;
}

/// The rows of `matrix` along `axis` that belong to the tile's group. With
/// `ids`, they are those that the ids name.
Value TiledKernel::selectRows(Value matrix, Axis axis, Value ids) {
  if (ids)
    matrix = TakeOp::create(b, matrix, axis, getArgument(ids));
  if (op.getGrouping() && op.getGrouping() != Grouping::AlongK)
    return ClipOp::create(b, matrix, axis,
                          tiles.getBody()->getArgument(GroupEnd));
  return matrix;
}

Value TiledKernel::getDestination(Value init) {
  // What a tile reads past its group's end stays in rows that are not stored.
  return selectRows(getView(init), op.getTokenAxis(),
                    llvm::is_contained(op.getDpsInits(), init) ? op.getScatter()
                                                               : nullptr);
}

void TiledKernel::zeroPadding() {
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(tiles);
  for (Value init : inits) {
    auto [source, isTransposed] = undoTransposes(init);
    ZeroPaddingOp::create(
        b, isTransposed ? op.getFeatureAxis() : op.getTokenAxis(),
        getArgument(source));
  }
}

void TiledKernel::buildTileLoop() {
  auto getSize = [&](Value tensor, int64_t dimension) {
    if (quantizer && tensor == quantizer.getResult(0)) {
      if (int64_t rows = getRowDimension(tensor);
          quantizer.getTranspose() && dimension >= rows)
        dimension = 2 * rows + 1 - dimension;
      tensor = quantizer.getSources().front();
    }
    return b.createOrFold<SizeOp>(getArgument(tensor), dimension);
  };
  std::array<Value, 2> sizes;
  for (Axis axis : {Axis::Rows, Axis::Columns}) {
    auto operand = op.getMatmulOperands()[getDimension(axis)].data;
    Extent extent = axis == op.getTokenAxis()
                        ? op.getExtentOfM()
                        : Extent{"", operand, getRowDimension(operand)};
    Int rows(b, getSize(extent.tensor, extent.dimension));
    sizes[getDimension(axis)] =
        op.getGated() && axis == op.getFeatureAxis() ? rows / 2 : rows;
  }
  Value dense = op.getDenseOperand().data;
  Value k = Int(b, getSize(dense, getColumnDimension(dense))) *
            op.getDenseOperand().getPacking();

  std::optional<Grouping> grouping = op.getEffectiveGrouping();
  // Along K only the result has groups, and the kernel may not write that.
  Value grouped = grouping == Grouping::AlongK ? op.getGroupValues()
                                               : op.getGroupedTensor();
  Value groups = grouping ? getSize(grouped, 0) : Value();
  tiles = ForEachTileOp::create(
      b, sizes[0], sizes[1], k, groups, getArgument(op.getGroupValues()),
      /*grouping=*/nullptr, /*over=*/nullptr, /*first=*/nullptr);
  tiles.setGrouping(grouping);
  if (grouping && op.getSwapped())
    tiles.setOver(Axis::Columns);
  size_t arguments = (grouping ? GroupEnd : KEnd) + 1;
  b.createBlock(&tiles.getRegion(), {},
                SmallVector<Type>(arguments, b.getI32Type()),
                SmallVector<Location>(arguments, b.getLoc()));
  if (schedule.pivot)
    tiles.getBody()->addArgument(b.getI1Type(), b.getLoc());
}

Value TiledKernel::getScaleView(const MatmulOperand &operand, Axis axis) {
  if (!operand.scale || isFused(axis))
    return nullptr;
  Value matrix = getView(operand.scale);
  if (operand.scaleLayout != ScaleLayout::Plain && !operand.packed) {
    Int rows = getMatrixSizes(b, getArgument(operand.data))[0];
    matrix = viewScales(b, matrix, operand.scaleLayout, operand.block.getRows(),
                        operand.block.getK(), {rows, Int(b, tiles.getK())});
  }
  return isGathered(axis) && operand.block.getRows() == 1
             ? selectRows(matrix, Axis::Rows, op.getGather())
             : matrix;
}

Value TiledKernel::load(const MatmulOperand &operand, Axis axis, Value row,
                        Value k) {
  bool isA = axis == Axis::Rows;
  bool isPaired = !isA && mma.isPaired();
  // Threads read the metadata, unless it goes on to tensor memory as it is.
  std::optional<int64_t> metadataSwizzle;
  if (operand.metadata)
    metadataSwizzle = mma.usesTensorMemory() ? 0 : kSwizzleBytes;
  // An MMA that takes 4 bits beside 8 wants them spread out as far.
  bool isPadded =
      (isA ? mma.getA() : mma.getB()).isFloat(4) && mma.getA() != mma.getB();
  Value data = operand.data;
  Type element = operand.getElement();
  if (isFused(axis)) {
    data = quantizer.getSources().front();
    element = getElementTypeOrSelf(data);
    if (quantizer.getTranspose())
      std::swap(row, k);
  }
  auto type = TileType::getOperand(getTileSize(axis), schedule.tileK, element,
                                   metadataSwizzle, isPaired, isPadded);
  // Ranks count down the cluster first. CTAs side by side share rows of A.
  int64_t multicast = isA        ? schedule.clusterN
                      : isPaired ? 1
                                 : schedule.clusterM;
  int64_t rankStride = isA && multicast > 1 ? schedule.clusterM : 1;
  // The promise is about the quantizer's result, and not about its source.
  bool isConstant =
      op.getConstantWeights() && axis == op.getFeatureAxis() && !quantizer;
  Value source = getView(data), isShared;
  if (isGathered(axis))
    source = selectRows(source, Axis::Rows, op.getGather());
  if (isGathered(axis) || isPadded) {
    // Only TMA multicasts, and it loads neither of these.
    multicast = rankStride = 1;
  } else if (schedule.pivot) {
    Int isUpright(b, tiles.getBody()->getArguments().back());
    isShared = isA ? isUpright ^ 1 : isUpright;
    multicast = schedule.getClusterSize();
  }
  return LoadOp::create(b, type, source, row, k, getView(operand.metadata),
                        isShared, multicast, rankStride, /*method=*/nullptr,
                        /*in_strips=*/false,
                        isA ? schedule.evictA : schedule.evictB, isConstant);
}

/// Brings a tile of A to the MMA's type, and to where that takes it from.
Value TiledKernel::convert(Value tile) {
  auto stored = cast<TileType>(tile.getType());
  if (stored.getElementType() == mma.getA())
    return tile;
  auto type = RankedTensorType::get(stored.getShape(), stored.getElementType());
  Value value;
  if (isPackedElement(stored.getElementType())) {
    auto decode =
        DecodeOp::create(b, type.clone(mma.getA()), tile, /*column=*/0,
                         /*scales=*/Value(), /*k=*/Value(), /*span=*/nullptr);
    decode.setRepacked(op.getMatmulOperands()[0].isRepacked());
    divisor = decode.getDivisor();
    value = decode;
  } else {
    value = widen(b, ToRegistersOp::create(b, type, tile), mma.getA());
  }
  if (mma.getASpace() == MemorySpace::Registers)
    return value;
  return ToSharedOp::create(
      b, TileType::getOperand(schedule.tileM, schedule.tileK, mma.getA()),
      value);
}

/// A thread holds 16 rows of 8 columns. Each row is one load, and each column
/// of a block that is turned is one store.
static RegisterLayoutAttr getBlockLayout(MLIRContext *context) {
  constexpr int64_t kRows = 16;
  RegisterLayoutAttr patches = getPatchLayout(context, {kRows, 8}, "ccccrrr");
  return RegisterLayoutAttr::get(context, patches.getElements(),
                                 patches.getLanes(), patches.getWarps(),
                                 /*skew=*/kRows);
}

/// Gives a block of weights and its scale in shared memory, as the quantizer
/// would have written them.
std::pair<Value, Value> TiledKernel::quantize(Value tile) {
  bool isTurned = quantizer.getTranspose(),
       isE8M0 = quantizer.getResultScales().arePowersOfTwo();
  RankedTensorType type = getPatternType(getBlockLayout(b.getContext()),
                                         getElementTypeOrSelf(tile));
  Value values = ToRegistersOp::create(b, type, tile);
  Value amax = AmaxOp::create(b, type.clone(b.getF32Type()), values);
  Type element = getElementTypeOrSelf(quantizer.getData());
  // The scale goes first. ptxas would otherwise widen all elements before the
  // amax is known, and spill them.
  Value scale = ToSharedOp::create(
      b, TileType::getScales(1, b.getF32Type()),
      widen(b, fitScales(b, amax, element, isE8M0), b.getF32Type()));
  Value data =
      NarrowOp::create(b, type.clone(element), values, amax, isE8M0, isTurned);
  return {ToSharedOp::create(
              b, TileType::getOperand(kFusedBlock, kFusedBlock, element), data,
              isTurned),
          scale};
}

SmallVector<Value> TiledKernel::multiply() {
  std::array<MatmulOperand, 2> operands = op.getMatmulOperands();
  std::array<Value, 2> scales = {getScaleView(operands[0], Axis::Rows),
                                 getScaleView(operands[1], Axis::Columns)};
  // The rows at which each operand's tiles start. The up weights follow the
  // gate's.
  std::array<SmallVector<Value, 2>, 2> starts = {
      {{getOrigin(Axis::Rows)}, {getOrigin(Axis::Columns)}}};
  if (op.sharesOneRow())
    starts[getDimension(op.getTokenAxis())] = {Int(b, 0)};
  if (Axis axis = op.getFeatureAxis(); op.getGated())
    starts[getDimension(axis)].push_back(getOrigin(axis) + getExtent(axis));

  RankedTensorType type =
      getTileType(op.sumsIntegers() ? Type(b.getI32Type()) : b.getF32Type());
  SmallVector<Value> zeros(op.getGated() ? 2 : 1,
                           arith::ConstantOp::create(b, b.getZeroAttr(type)));
  Block *body = tiles.getBody();
  mainLoop =
      scf::ForOp::create(b, body->getArgument(KBegin), body->getArgument(KEnd),
                         Int(b, schedule.tileK), zeros);
  b.setInsertionPointToStart(mainLoop.getBody());
  Value k = mainLoop.getInductionVar();

  std::array<SmallVector<Value, 2>, 2> loaded;
  // Weights that are yet to be quantized are needed a step before the tokens.
  Axis first = quantizer ? op.getFeatureAxis() : Axis::Rows;
  for (Axis axis : {first, first == Axis::Rows ? Axis::Columns : Axis::Rows})
    for (Value start : starts[getDimension(axis)])
      loaded[getDimension(axis)].push_back(
          load(operands[getDimension(axis)], axis, start, k));
  if (int64_t weights = getDimension(op.getFeatureAxis()); quantizer)
    std::tie(loaded[weights][0], scales[weights]) =
        quantize(loaded[weights][0]);
  for (Value &tile : loaded[0])
    tile = convert(tile);

  SmallVector<Value> accumulators;
  for (auto [aTile, row] : llvm::zip(loaded[0], starts[0]))
    for (auto [bTile, column] : llvm::zip(loaded[1], starts[1]))
      accumulators.push_back(ScaledMmaOp::create(
          b, aTile, bTile, mainLoop.getRegionIterArg(accumulators.size()), row,
          column, k, scales[0], scales[1], operands[0].getStoredBlock(),
          op.getBBlockAttr(), mma, op.getFastAccumulationAttr(),
          op.getSwappedAttr()));
  scf::YieldOp::create(b, accumulators);

  b.setInsertionPointAfter(mainLoop);
  SmallVector<Value> products = mainLoop.getResults();
  if (schedule.splitK > 1)
    products = ReduceSplitKOp::create(b, mainLoop.getResultTypes(), products,
                                      schedule.splitK)
                   .getResults();
  for (auto [part, product] : llvm::enumerate(products)) {
    if (divisor != 1)
      product = arith::MulFOp::create(b, product, splat(b, type, divisor));
    for (Axis axis : {op.getTokenAxis(), op.getFeatureAxis()}) {
      ArrayRef<Value> rows = starts[getDimension(axis)];
      product = applyGlobalScale(product, axis, rows[part % rows.size()]);
    }
  }
  return products;
}

/// Gives each element of the tile its entry of `column`, from `first` on along
/// `axis`. It travels as scales do, and so has arrived when the main loop ends.
Value TiledKernel::readVector(function_ref<Value()> column, Axis axis,
                              Value first, bool isScalar) {
  int64_t step = isScalar ? getTileSize(axis) : 1;
  OpBuilder::InsertPoint here = b.saveInsertionPoint();
  if (mainLoop)
    b.setInsertionPoint(mainLoop);
  Value source = column();
  Value loaded = LoadScalesOp::create(
      b, TileType::getScales(getTileSize(axis) / step, b.getF32Type()), source,
      first, Int(b, 0),
      b.getAttr<BlockAttr>(isScalar ? kWholeExtent : 1, kWholeExtent), step,
      /*method=*/nullptr);
  b.restoreInsertionPoint(here);
  return BroadcastOp::create(b, getTileType(b.getF32Type()), loaded, Int(b, 0),
                             axis, step);
}

Value TiledKernel::applyGlobalScale(Value product, Axis axis, Value first) {
  Value scale = op.getMatmulOperands()[getDimension(axis)].globalScale;
  if (!scale)
    return product;
  bool isScalar = isBroadcast(scale, Axis::Rows);
  auto view = [&] {
    Value column = getView(scale);
    return isGathered(axis) && !isScalar
               ? selectRows(column, Axis::Rows, op.getGather())
               : column;
  };
  return arith::MulFOp::create(b, product,
                               readVector(view, axis, first, isScalar));
}

Value TiledKernel::read(Value tensor) {
  RankedTensorType wide = getTileType(b.getF32Type());
  if (isNumber(tensor))
    return FillOp::create(b, arith::ConstantOp::create(b, b.getZeroAttr(wide)),
                          getArgument(tensor));

  bool sameRows = isBroadcast(tensor, Axis::Rows),
       sameColumns = isBroadcast(tensor, Axis::Columns);
  if (!sameRows && !sameColumns) {
    Value value = ReadOp::create(b, getTileType(getElementTypeOrSelf(tensor)),
                                 getView(tensor), getOrigin(Axis::Rows),
                                 getOrigin(Axis::Columns));
    return widen(b, value, b.getF32Type());
  }

  Axis axis = sameRows ? Axis::Columns : Axis::Rows;
  auto view = [&] {
    Value column = getView(tensor);
    return axis == Axis::Columns ? b.createOrFold<TransposeOp>(column) : column;
  };
  return readVector(view, axis, getOrigin(axis), sameRows && sameColumns);
}

void TiledKernel::prefetchInputs() {
  OpBuilder::InsertionGuard guard(b);
  for (ReadOp read : tiles.getBody()->getOps<ReadOp>()) {
    b.setInsertionPoint(read);
    TilePrefetchOp::create(b, read.getSource(), read.getRow(), read.getColumn(),
                           schedule.tileM, schedule.tileN);
  }
}
