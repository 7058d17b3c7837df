//===- Quantizing.cpp - Quantizing a fragment -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Machine/Quantization.h"
#include "TileToNVVM/TilePatterns.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// The scale of each element. Those of one block share its amax, and the work.
static SmallVector<BlockScale> fitScales(ImplicitLocOpBuilder &b,
                                         ValueRange amaxes, Type element,
                                         bool isPowerOfTwo) {
  DenseMap<Value, BlockScale> known;
  return llvm::map_to_vector(amaxes, [&](Value amax) {
    BlockScale &scale = known[amax];
    if (!scale.scale)
      scale = isPowerOfTwo ? computePowerOfTwoScale(b, amax, element)
                           : computeScale(b, amax, element);
    return scale;
  });
}

static SmallVector<Value> lowerFitScale(ImplicitLocOpBuilder &b, FitScaleOp op,
                                        AdaptorOf<FitScaleOp> adaptor) {
  bool isPowerOfTwo = !op.getType().getElementType().isF32();
  return llvm::map_to_vector(
      fitScales(b, adaptor.getAmax(), op.getElement(), isPowerOfTwo),
      [&](const BlockScale &fitted) {
        return isPowerOfTwo ? encodeE8M0(b, fitted.scale) : fitted.scale;
      });
}

/// Each element of a 16-bit tile takes one instruction, on the word that holds
/// it. LLVM would first move a high half of bf16 down.
static SmallVector<Value> widenWords(ImplicitLocOpBuilder &b,
                                     RankedTensorType type, ValueRange halves) {
  SmallVector<Value> values(halves);
  for (ArrayRef<int64_t> pair : listPairs(b, type, Axis::Columns)) {
    Value &low = values[pair[0]], &high = values[pair[1]];
    if (type.getElementType().isBF16()) {
      Int word(b, joinWord(b, {low, high}));
      low = fromBits(b, word << 16);
      high = fromBits(b, word & -0x10000);
    } else {
      low = arith::ExtFOp::create(b, b.getF32Type(), low);
      high = arith::ExtFOp::create(b, b.getF32Type(), high);
    }
  }
  return values;
}

static SmallVector<Value> lowerNarrow(ImplicitLocOpBuilder &b, NarrowOp op,
                                      AdaptorOf<NarrowOp> adaptor) {
  Type element = op.getType().getElementType();
  SmallVector<BlockScale> scales =
      fitScales(b, adaptor.getAmax(), element, op.getPowerOfTwo());
  SmallVector<Value> values = adaptor.getValue();
  if (RankedTensorType type = op.getValue().getType();
      !type.getElementType().isF32())
    values = widenWords(b, type, values);
  auto divide = [&](size_t i) -> Value {
    return op.getAmax() ? arith::MulFOp::create(b, values[i], scales[i].inverse)
                        : values[i];
  };
  SmallVector<int64_t> order = llvm::to_vector(llvm::seq(llvm::size(values)));
  if (op.getTurned()) {
    order.clear();
    for (ArrayRef<int64_t> pair : listPairs(b, op.getType(), Axis::Rows))
      llvm::append_range(order, pair);
  }
  SmallVector<Value> bytes(values.size());
  for (size_t i = 0; i < order.size(); i += 2) {
    Value first = divide(order[i]);
    auto [low, high] =
        splitBytes(b, quantizePair(b, first, divide(order[i + 1]), element));
    bytes[order[i]] = low;
    bytes[order[i + 1]] = high;
  }
  return bytes;
}

SmallVector<Value> fp8gemm::convertNarrowFloats(ImplicitLocOpBuilder &b,
                                                Operation *op,
                                                ValueRange scalars) {
  if (!isa<arith::ExtFOp, arith::TruncFOp, arith::SIToFPOp>(op))
    return {};
  Type from = getElementTypeOrSelf(op->getOperand(0)),
       to = getElementTypeOrSelf(op->getResult(0));
  if (auto read = op->getOperand(0).getDefiningOp<ReadOp>();
      read && from.isBF16() && to.isF32() && read.getRun() > 1 &&
      read.getAlong() == Axis::Columns)
    return widenWords(b, read.getType(), scalars);
  SmallVector<Value> results;
  if (isQuantizedElement(from) && scalars.size() % 2 == 0) {
    for (size_t i = 0; i < scalars.size(); i += 2)
      llvm::append_range(
          results,
          decodePair(b, joinBytes(b, scalars[i], scalars[i + 1]), from, to));
  } else if ((isa<Float8E8M0FNUType>(from) && to.isF32()) ||
             (from.isF32() && isa<Float8E8M0FNUType>(to))) {
    DenseMap<Value, Value> known;
    for (Value scalar : scalars) {
      Value &result = known[scalar];
      if (!result)
        result = to.isF32() ? decodeE8M0(b, scalar) : encodeE8M0(b, scalar);
      results.push_back(result);
    }
  }
  return results;
}

void fp8gemm::addQuantizationPatterns(TilePatterns &patterns) {
  patterns.add(lowerFitScale);
  patterns.add(lowerNarrow);
}
