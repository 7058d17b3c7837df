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
    return arith::MulFOp::create(b, adaptor.getValue()[i], scales[i].inverse);
  };
  SmallVector<Value> bytes;
  Value one = getFloat(b, 1);
  for (size_t i = 0; i < scales.size(); i += 2) {
    Value first = divide(i);
    Value pair = LLVM::BitcastOp::create(
        b, VectorType::get(2, b.getI8Type()),
        quantizePair(b, first, divide(i + 1), one, element));
    for (int64_t half : {0, 1})
      bytes.push_back(LLVM::ExtractElementOp::create(b, pair, Int(b, half)));
  }
  return bytes;
}

void fp8gemm::addQuantizationPatterns(TilePatterns &patterns) {
  patterns.add(lowerFitScale);
  patterns.add(lowerNarrow);
}
