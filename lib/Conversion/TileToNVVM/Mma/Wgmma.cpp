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
  Value sum = LLVM::PoisonOp::create(
      b, LLVM::LLVMStructType::getLiteral(
             b.getContext(), llvm::to_vector(accumulators.getTypes())));
  for (auto [i, element] : llvm::enumerate(accumulators))
    sum = LLVM::InsertValueOp::create(b, sum, element, static_cast<int64_t>(i));
  sum = NVVM::WgmmaMmaAsyncOp::create(
      b, sum.getType(), sum, mma.aDescriptor, mma.bDescriptor,
      b.getAttr<NVVM::MMAShapeAttr>(kMmaRows, mma.columns, kMmaDepth),
      mma.aType, mma.bType, mma.getSumType(),
      mma.keepsSum ? NVVM::WGMMAScaleOut::one : NVVM::WGMMAScaleOut::zero,
      NVVM::WGMMAScaleIn::one, NVVM::WGMMAScaleIn::one, NVVM::MMALayout::row,
      NVVM::MMALayout::col, /*satfinite=*/nullptr);
  return unpackStruct(b, sum);
}

static SmallVector<Value> lowerStart(ImplicitLocOpBuilder &b, StartMmaOp op,
                                     AdaptorOf<StartMmaOp> adaptor) {
  VectorType type = op.getType().getValue();
  TileType a = op.getA().getType();
  int64_t count = countMmas(a);
  auto [aDescriptors, bDescriptors] =
      describeOperands(b, a, adaptor.getA().front(), adaptor.getB().front());
  SmallVector<Value> metadata;
  if (a.getSparse())
    metadata = pin(b, loadMetadata(b, adaptor.getA().back(), count));

  int64_t columns = type.getDimSize(1);
  SmallVector<Value> sum = op.getSum() ? pin(b, adaptor.getSum())
                                       : llvm::to_vector(adaptor.getEarlier());
  bool addsToSum = !sum.empty() && !op.getOverwrite();
  if (sum.empty())
    sum.assign(FragmentLayout::countElements(columns),
               LLVM::PoisonOp::create(b, type.getElementType()));
  NVVM::WgmmaFenceAlignedOp::create(b);
  for (int64_t i = 0; i < count; ++i) {
    Wgmma mma{columns,
              getWgmmaType(a),
              getWgmmaType(op.getB().getType()),
              aDescriptors[i],
              bDescriptors[i],
              /*keepsSum=*/i > 0 || addsToSum};
    sum = a.getSparse() ? startSparseWgmma(b, mma, sum, metadata[i])
                        : startDenseWgmma(b, mma, sum);
  }
  NVVM::WgmmaGroupSyncAlignedOp::create(b);
  return sum;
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
