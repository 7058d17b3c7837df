//===- Wgmma.cpp - The MMAs of a warp group -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Machine/InlinePtx.h"
#include "TileToNVVM/Mma/OperandTiles.h"

using namespace mlir;
using namespace mlir::fp8gemm;

static NVVM::WGMMATypes getWgmmaType(TileType tile) {
  if (tile.getElementType().isInteger())
    return NVVM::WGMMATypes::s8;
  return isa<Float8E5M2Type>(tile.getElementType()) ? NVVM::WGMMATypes::e5m2
                                                    : NVVM::WGMMATypes::e4m3;
}

static SmallVector<Value> startDenseWgmma(ImplicitLocOpBuilder &b,
                                          const Wgmma &mma,
                                          ValueRange accumulators) {
  Value accumulator = LLVM::PoisonOp::create(
      b, LLVM::LLVMStructType::getLiteral(
             b.getContext(), llvm::to_vector(accumulators.getTypes())));
  for (auto [i, element] : llvm::enumerate(accumulators))
    accumulator = LLVM::InsertValueOp::create(b, accumulator, element,
                                              static_cast<int64_t>(i));
  accumulator = NVVM::WgmmaMmaAsyncOp::create(
      b, accumulator.getType(), accumulator, mma.aDescriptor, mma.bDescriptor,
      b.getAttr<NVVM::MMAShapeAttr>(kMmaRows, mma.columns, kMmaK), mma.aType,
      mma.bType, mma.getAccumulatorType(),
      mma.keepsAccumulator ? NVVM::WGMMAScaleOut::one
                           : NVVM::WGMMAScaleOut::zero,
      NVVM::WGMMAScaleIn::one, NVVM::WGMMAScaleIn::one, NVVM::MMALayout::row,
      NVVM::MMALayout::col, /*satfinite=*/nullptr);
  return unpackStruct(b, accumulator);
}

static SmallVector<Value> lowerStart(ImplicitLocOpBuilder &b, AsyncMmaOp op,
                                     AdaptorOf<AsyncMmaOp> adaptor) {
  VectorType type = op.getType().getValue();
  TileType a = op.getA().getType();
  int64_t count = countMmas(a);
  auto [aDescriptors, bDescriptors] =
      describeOperands(b, a, adaptor.getA().front(), adaptor.getB().front());
  SmallVector<Value> metadata;
  if (a.getSparse())
    metadata = pin(b, loadMetadata(b, adaptor.getA().back(), count));

  int64_t columns = type.getDimSize(1);
  SmallVector<Value> accumulator = op.getAccumulator()
                                       ? pin(b, adaptor.getAccumulator())
                                       : llvm::to_vector(adaptor.getEarlier());
  bool accumulates = !accumulator.empty() && !op.getOverwrite();
  if (accumulator.empty())
    accumulator.assign(FragmentLayout::countElements(columns),
                       LLVM::PoisonOp::create(b, type.getElementType()));
  NVVM::WgmmaFenceAlignedOp::create(b);
  for (int64_t i = 0; i < count; ++i) {
    Wgmma mma{columns,
              getWgmmaType(a),
              getWgmmaType(op.getB().getType()),
              aDescriptors[i],
              bDescriptors[i],
              /*keepsAccumulator=*/i > 0 || accumulates};
    accumulator = a.getSparse()
                      ? startSparseWgmma(b, mma, accumulator, metadata[i])
                      : startDenseWgmma(b, mma, accumulator);
  }
  NVVM::WgmmaGroupSyncAlignedOp::create(b);
  return accumulator;
}

static SmallVector<Value> lowerAwait(ImplicitLocOpBuilder &b, AwaitMmaOp op,
                                     AdaptorOf<AwaitMmaOp> adaptor) {
  // The registers may belong to a later MMA by now.
  if (op->use_empty()) {
    NVVM::WgmmaWaitGroupSyncOp::create(b, op.getYounger());
    return adaptor.getPending();
  }
  return awaitWgmma(b, adaptor.getPending(), op.getYounger());
}

void fp8gemm::addWgmmaPatterns(TilePatterns &patterns) {
  patterns.add(lowerStart);
  patterns.add(lowerAwait);
}
