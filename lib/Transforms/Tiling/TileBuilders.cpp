//===- TileBuilders.cpp - What all tile programs are made of --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tiling/TileBuilders.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::fp8gemm;

RankedTensorType fp8gemm::getTileLike(Value tile, Type element) {
  return cast<RankedTensorType>(tile.getType()).clone(element);
}

Value fp8gemm::splat(ImplicitLocOpBuilder &b, RankedTensorType type,
                     float constant) {
  return arith::ConstantOp::create(b, DenseElementsAttr::get(type, constant));
}

Value fp8gemm::widen(ImplicitLocOpBuilder &b, Value tile, Type element) {
  RankedTensorType type = getTileLike(tile, element);
  if (type == tile.getType())
    return tile;
  if (getElementTypeOrSelf(tile).isInteger())
    return arith::SIToFPOp::create(b, type, tile);
  return arith::ExtFOp::create(b, type, tile);
}

Value fp8gemm::narrowTile(ImplicitLocOpBuilder &b, Value tile, Type element) {
  RankedTensorType type = getTileLike(tile, element);
  if (type == tile.getType())
    return tile;
  if (!isQuantizedElement(element))
    return arith::TruncFOp::create(b, type, tile);
  // Only the conversion to FP8 saturates by itself.
  if (element.isInteger()) {
    auto wide = cast<RankedTensorType>(tile.getType());
    auto [least, most] = getRange(element);
    tile = arith::MaximumFOp::create(b, tile, splat(b, wide, least));
    tile = arith::MinimumFOp::create(b, tile, splat(b, wide, most));
  }
  return NarrowOp::create(b, type, tile, /*amax=*/nullptr);
}

RankedTensorType fp8gemm::getPackedType(RankedTensorType tile) {
  auto halve = [](ArrayRef<Offset> bits) {
    SmallVector<Offset> halved;
    for (auto [rows, columns] : bits)
      if (columns != 1)
        halved.emplace_back(rows, columns / 2);
    return halved;
  };
  MLIRContext *context = tile.getContext();
  RegisterLayoutAttr layout = getLayout(tile);
  return RankedTensorType::get(
      {tile.getDimSize(0), tile.getDimSize(1) / 2},
      IntegerType::get(context, 8),
      RegisterLayoutAttr::get(context, halve(layout.getElements()),
                              halve(layout.getLanes()),
                              halve(layout.getWarps()), layout.getSkew()));
}

SmallVector<Value> fp8gemm::applyToTiles(ImplicitLocOpBuilder &b,
                                         Block &scalars, ValueRange tiles,
                                         RankedTensorType type) {
  IRMapping mapping;
  mapping.map(scalars.getArguments(), tiles);
  for (Operation &scalar : scalars.without_terminator()) {
    Operation *whole = b.clone(scalar, mapping);
    RankedTensorType result = type.clone(scalar.getResultTypes()[0]);
    whole->getResult(0).setType(result);
    if (auto constant = dyn_cast<arith::ConstantOp>(whole))
      constant.setValueAttr(DenseElementsAttr::get(
          result, ArrayRef<Attribute>(constant.getValue())));
  }
  return llvm::map_to_vector(scalars.back().getOperands(), [&](Value value) {
    return mapping.lookup(value);
  });
}

Value fp8gemm::keepInside(ImplicitLocOpBuilder &b, Value tile, Axis axis,
                          Int first, Int end, Value filling) {
  RankedTensorType indices = getTileLike(tile, b.getI32Type());
  Value fromEnd = IotaOp::create(b, indices, first - end, axis);
  Value zero = arith::ConstantOp::create(b, b.getZeroAttr(indices));
  Value isInside =
      arith::CmpIOp::create(b, arith::CmpIPredicate::slt, fromEnd, zero);
  return arith::SelectOp::create(b, isInside, tile, filling);
}

Value fp8gemm::reduce(ImplicitLocOpBuilder &b, Reduction kind, Value tile,
                      SpanAttr block) {
  return ReduceOp::create(b, tile.getType(), tile, kind, block).getResult(0);
}

Value fp8gemm::findAmaxes(ImplicitLocOpBuilder &b, Value tile, SpanAttr block) {
  return reduce(b, Reduction::Max, math::AbsFOp::create(b, tile), block);
}

Value fp8gemm::fitScales(ImplicitLocOpBuilder &b, Value amaxes, Type element,
                         bool isE8M0) {
  return FitScaleOp::create(
      b, getTileLike(amaxes, isE8M0 ? b.getF8E8M0Type() : b.getF32Type()),
      amaxes, element);
}

std::pair<Value, Value> fp8gemm::quantizeTile(ImplicitLocOpBuilder &b,
                                              Value tile, Value amaxes,
                                              Type element, bool isE8M0,
                                              bool isTurned) {
  Value scales = fitScales(b, amaxes, element, isE8M0);
  return {NarrowOp::create(b, getTileLike(tile, element), tile, amaxes, isE8M0,
                           isTurned),
          scales};
}

/// Subtracts first, which is exact for the large logits that count.
Value fp8gemm::exponentiate(ImplicitLocOpBuilder &b, Value logits,
                            Value maximum) {
  Value difference = arith::SubFOp::create(b, logits, maximum);
  Value log2e =
      splat(b, cast<RankedTensorType>(logits.getType()), llvm::numbers::log2ef);
  return math::Exp2Op::create(b, arith::MulFOp::create(b, difference, log2e));
}

RegisterLayoutAttr fp8gemm::getPatchLayout(MLIRContext *context, Offset patch,
                                           StringRef threads) {
  SmallVector<Offset> bits;
  int64_t rows = 1, columns = 1;
  auto addRows = [&] { bits.emplace_back(std::exchange(rows, 2 * rows), 0); };
  auto addColumns = [&] {
    bits.emplace_back(0, std::exchange(columns, 2 * columns));
  };
  while (columns < patch.second)
    addColumns();
  while (rows < patch.first)
    addRows();
  size_t elementBits = bits.size(), laneBits = llvm::Log2_64(kWarpSize);
  for (char axis : threads)
    axis == 'r' ? addRows() : addColumns();
  ArrayRef<Offset> all = bits;
  return RegisterLayoutAttr::get(
      context, all.take_front(elementBits), all.slice(elementBits, laneBits),
      all.drop_front(elementBits + laneBits), /*skew=*/0);
}

RankedTensorType fp8gemm::getPatternType(RegisterLayoutAttr layout,
                                         Type element) {
  return RankedTensorType::get(
      {layout.getPatternSize(Axis::Rows), layout.getPatternSize(Axis::Columns)},
      element, layout);
}

IntPair fp8gemm::getMatrixSizes(ImplicitLocOpBuilder &b, Value array) {
  auto matrix = dyn_cast<MatrixType>(array.getType());
  if (!matrix)
    return {getSize(b, array, getRowDimension(array)),
            getSize(b, array, getColumnDimension(array))};
  int64_t rows = llvm::size(matrix.getShape()) - 2;
  return {Int(b, b.createOrFold<SizeOp>(array, rows)),
          Int(b, b.createOrFold<SizeOp>(array, rows + 1))};
}

Int fp8gemm::countMatrices(ImplicitLocOpBuilder &b, Value tensor) {
  return getRowDimension(tensor) == 1 ? getSize(b, tensor, 0)
                                      : Int(b, 1, b.getIndexType());
}

Value fp8gemm::getMatrix(ImplicitLocOpBuilder &b, Value argument, Value index) {
  if (cast<MatrixType>(argument.getType()).getShape().size() == 2)
    return argument;
  return GroupOp::create(b, argument, index);
}

IntPair TileGrid::countTiles(IntPair sizes) const {
  for (int64_t i : {0, 1}) {
    sizes[i] = sizes[i].ceilDiv(tile.getDimSize(i));
    if (isNeverEmpty[i])
      sizes[i] = sizes[i].max(1);
  }
  return sizes;
}

Int TileGrid::countCtas(Int matrices, IntPair sizes) const {
  IntPair tiles = countTiles(sizes);
  return matrices * tiles[0] * tiles[1];
}

TileGrid::Place TileGrid::locate(ImplicitLocOpBuilder &b, IntPair sizes,
                                 bool isStack) const {
  IntPair tiles = countTiles(sizes);
  Place place{Int(b, CtaIdOp::create(b)), sizes};
  int64_t first = getDimension(fastest);
  for (int64_t i : {first, 1 - first}) {
    Int count = tiles[i].max(1);
    bool isOutermost = !isStack && i != first;
    Int index = isOutermost ? place.matrix : place.matrix % count;
    place.origin[i] = index * tile.getDimSize(i);
    place.matrix = isOutermost ? Int(b, 0) : place.matrix / count;
  }
  return place;
}

ResultRange fp8gemm::emitKernel(ImplicitLocOpBuilder &b, StringRef label,
                                ValueRange inputs, ValueRange inits, Value grid,
                                RankedTensorType tile,
                                function_ref<void(ValueRange)> body) {
  auto kernel = KernelOp::create(b, label, inputs, inits);
  kernel.getGridMutable().assign(grid);
  kernel.setThreads(getLayout(tile).countThreads());
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(kernel.getBody());
  body(kernel.getBody()->getArguments());
  return kernel->getResults();
}

Value fp8gemm::viewScales(ImplicitLocOpBuilder &b, Value matrix,
                          ScaleLayout layout, int64_t every, int64_t blockK,
                          IntPair sizes) {
  if (layout == ScaleLayout::Plain)
    return matrix;
  auto type = MatrixType::get(b.getContext(),
                              {ShapedType::kDynamic, ShapedType::kDynamic},
                              b.getF8E8M0Type());
  Int rows = countBlocks(sizes[0], every);
  return UnpackOp::create(b, type, matrix, layout,
                          every == kWholeExtent ? 0 : every, rows,
                          countBlocks(sizes[1], blockK));
}
