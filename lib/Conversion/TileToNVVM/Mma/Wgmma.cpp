//===- Wgmma.cpp - The MMAs of a warp group -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Machine/InlinePtx.h"
#include "TileToNVVM/Mma/OperandTiles.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::fp8gemm;

static NVVM::WGMMATypes getWgmmaType(Type element) {
  return TypeSwitch<Type, NVVM::WGMMATypes>(element)
      .Case([](Float8E4M3FNType) { return NVVM::WGMMATypes::e4m3; })
      .Case([](Float8E5M2Type) { return NVVM::WGMMATypes::e5m2; })
      .Case([](Float16Type) { return NVVM::WGMMATypes::f16; })
      .Case([](BFloat16Type) { return NVVM::WGMMATypes::bf16; })
      .Case([](Float32Type) { return NVVM::WGMMATypes::f32; })
      .Default(element.isInteger(8) ? NVVM::WGMMATypes::s8
                                    : NVVM::WGMMATypes::s32);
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
      b, accumulator.getType(), accumulator, mma.a.front(), mma.bDescriptor,
      b.getAttr<NVVM::MMAShapeAttr>(kMmaRows, mma.columns, mma.kind.getK()),
      getWgmmaType(mma.kind.getA()), getWgmmaType(mma.kind.getB()),
      getWgmmaType(mma.kind.getAccumulator()),
      mma.keepsAccumulator ? NVVM::WGMMAScaleOut::one
                           : NVVM::WGMMAScaleOut::zero,
      NVVM::WGMMAScaleIn::one, NVVM::WGMMAScaleIn::one, NVVM::MMALayout::row,
      NVVM::MMALayout::col, /*satfinite=*/nullptr);
  return unpackStruct(b, accumulator);
}

/// What each instruction along K takes as A. Registers must be written before
/// the fence.
static SmallVector<SmallVector<Value>> prepareA(ImplicitLocOpBuilder &b,
                                                AsyncMmaOp op, ValueRange a) {
  if (auto tile = dyn_cast<TileType>(op.getA().getType()))
    return llvm::map_to_vector(
        describeOperand(b, op.getMma(), tile, a.front()),
        [](Value descriptor) { return SmallVector<Value>{descriptor}; });
  return llvm::map_to_vector(packOperand(b, a), [&](ValueRange registers) {
    return pin(b, registers);
  });
}

static SmallVector<Value> lowerStart(ImplicitLocOpBuilder &b, AsyncMmaOp op,
                                     AdaptorOf<AsyncMmaOp> adaptor) {
  RankedTensorType type = op.getType().getValue();
  MmaAttr kind = op.getMma();
  int64_t count = countMmas(kind, op.getB().getType());
  SmallVector<SmallVector<Value>> a = prepareA(b, op, adaptor.getA());
  SmallVector<Value> bDescriptors =
      describeOperand(b, kind, op.getB().getType(), adaptor.getB().front());
  SmallVector<Value> metadata(count);
  if (kind.getSparse())
    metadata = pin(b, loadMetadata(b, ThreadLayout(b, type),
                                   adaptor.getA().back(), count));

  int64_t columns = type.getDimSize(1);
  SmallVector<Value> accumulator = op.getAccumulator()
                                       ? pin(b, adaptor.getAccumulator())
                                       : llvm::to_vector(adaptor.getEarlier());
  bool accumulates = !accumulator.empty() && !op.getOverwrite();
  if (accumulator.empty())
    accumulator.assign(countElements(type),
                       LLVM::PoisonOp::create(b, type.getElementType()));
  NVVM::WgmmaFenceAlignedOp::create(b);
  for (int64_t i = 0; i < count; ++i) {
    Wgmma mma{kind,        columns,
              a[i],        bDescriptors[i],
              metadata[i], /*keepsAccumulator=*/i > 0 || accumulates};
    accumulator = mma.metadata || mma.a.size() > 1
                      ? startInlineWgmma(b, mma, accumulator)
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
