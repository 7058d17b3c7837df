//===- Epilogue.cpp - From the products to the result ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tiling/Epilogue.h"

#include "Tiling/TileBuilders.h"

#include <limits>

using namespace mlir;
using namespace mlir::fp8gemm;

static constexpr float kMinusInfinity = -std::numeric_limits<float>::infinity();

Value Epilogue::splat(float constant) {
  return fp8gemm::splat(b, kernel.getTileType(b.getF32Type()), constant);
}

Value Epilogue::applyRegion(SmallVector<Value> arguments) {
  if (op.sumsIntegers() &&
      !op.getInit().getType().getElementType().isInteger(32))
    for (Value &product : arguments)
      product = arith::SIToFPOp::create(b, kernel.getTileType(b.getF32Type()),
                                        product);
  if (op.getEpilogue().empty())
    return arguments.front();

  Block &body = op.getEpilogue().front();
  for (auto [input, argument] : llvm::zip(
           op.getInputs(), body.getArguments().drop_front(arguments.size())))
    arguments.push_back(argument.use_empty() ? arguments.front()
                                             : kernel.read(input));
  return applyToTiles(b, body, arguments, kernel.getTileType(b.getF32Type()))
      .front();
}

/// Replaces what lies past the end of the rows, so that no reduction sees it.
Value Epilogue::fillPadding(Value value, float filling, int64_t span) {
  std::optional<int64_t> extent =
      getConstantIntValue(Value(kernel.getExtent(axis)));
  if (extent && *extent % span == 0)
    return value;
  return keepInside(b, value, axis, kernel.getOrigin(axis),
                    kernel.getExtent(axis), splat(filling));
}

SpanAttr Epilogue::getBlock(int64_t span) {
  return axis == Axis::Rows ? b.getAttr<SpanAttr>(span, 1)
                            : b.getAttr<SpanAttr>(1, span);
}

Value Epilogue::reduce(Reduction kind, Value value, int64_t span) {
  return fp8gemm::reduce(b, kind, value, getBlock(span));
}

void Epilogue::storeBlocks(Value value, Value tensor, int64_t span) {
  StoreBlocksOp::create(b, value, kernel.getDestination(tensor),
                        kernel.getOrigin(Axis::Rows),
                        kernel.getOrigin(Axis::Columns), getBlock(span));
}

//===----------------------------------------------------------------------===//
// Softmax
//===----------------------------------------------------------------------===//

Value Epilogue::softmax(Value logits, int64_t span) {
  logits = fillPadding(logits, kMinusInfinity, span);
  Value powers = exponentiate(b, logits, reduce(Reduction::Max, logits, span));
  Value sum = reduce(Reduction::Sum, powers, span);
  return arith::MulFOp::create(b, powers,
                               arith::DivFOp::create(b, splat(1), sum));
}

void Epilogue::storeLogits(Value logits, Value tensor) {
  StoreOp::create(b, logits, kernel.getDestination(tensor),
                  kernel.getOrigin(Axis::Rows),
                  kernel.getOrigin(Axis::Columns));
}

void Epilogue::storeStatistics(Value logits, Value maxima, Value sums) {
  int64_t span = kernel.getTileSize(axis);
  logits = fillPadding(logits, kMinusInfinity, span);
  // The floor gives a tile of nothing but -infinity a sum of 0 instead of NaN.
  Value maximum = reduce(Reduction::Max, logits, span);
  maximum = arith::MaximumFOp::create(
      b, maximum, splat(std::numeric_limits<float>::lowest()));
  Value sum = reduce(Reduction::Sum, exponentiate(b, logits, maximum), span);
  storeBlocks(maximum, maxima, span);
  storeBlocks(sum, sums, span);
}

Value Epilogue::normalize(Value logits, Value maximum, Value factor) {
  Value powers = exponentiate(b, logits, kernel.read(maximum));
  return arith::MulFOp::create(b, powers, kernel.read(factor));
}

//===----------------------------------------------------------------------===//
// Stores
//===----------------------------------------------------------------------===//

/// Stores the scales, and gives the elements.
Value Epilogue::quantize(Value value) {
  int64_t span = op.getResultBlock()->getK();
  Type element = op.getInit().getType().getElementType();
  Type scale = op.getInitScale().getType().getElementType();
  value = fillPadding(value, 0, kernel.getTileSize(axis));
  Value amax = reduce(Reduction::Max, math::AbsFOp::create(b, value), span);
  storeBlocks(FitScaleOp::create(b, kernel.getTileType(scale), amax, element),
              op.getInitScale(), span);
  return NarrowOp::create(b, kernel.getTileType(element), value, amax,
                          /*power_of_two=*/!scale.isF32());
}

void Epilogue::store(Value value) {
  RankedTensorType type =
      kernel.getTileType(op.getInit().getType().getElementType());
  Value destination = kernel.getDestination(op.getInit());
  Value row = kernel.getOrigin(Axis::Rows),
        column = kernel.getOrigin(Axis::Columns);
  // Memory can do the adding in 32 bits. For a narrow type it would round
  // twice.
  bool addInMemory = op.getAccumulate() && value.getType() == type;
  if (addInMemory)
    TilePrefetchOp::create(b, destination, row, column, type.getDimSize(0),
                           type.getDimSize(1));
  if (op.getAccumulate() && !addInMemory) {
    Value old = ReadOp::create(b, type, destination, row, column);
    value = arith::AddFOp::create(
        b, value, arith::ExtFOp::create(b, value.getType(), old));
  }
  if (op.getInitScale())
    value = quantize(value);
  else
    value = narrowTile(b, value, type.getElementType());
  StoreOp::create(b, value, destination, row, column, addInMemory);
}
