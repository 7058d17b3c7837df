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

static SmallVector<Value> lowerNarrow(ImplicitLocOpBuilder &b, NarrowOp op,
                                      AdaptorOf<NarrowOp> adaptor) {
  Type element = op.getType().getElementType();
  SmallVector<BlockScale> scales =
      fitScales(b, adaptor.getAmax(), element, op.getPowerOfTwo());
  auto divide = [&](size_t i) -> Value {
    Value value = adaptor.getValue()[i];
    return op.getAmax() ? arith::MulFOp::create(b, value, scales[i].inverse)
                        : value;
  };
  SmallVector<Value> bytes;
  for (size_t i = 0; i < adaptor.getValue().size(); i += 2) {
    Value first = divide(i);
    llvm::append_range(
        bytes, splitBytes(b, quantizePair(b, first, divide(i + 1), element)));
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
