//===- TileMmas.cpp - WGMMA -----------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "InlinePtx.h"
#include "TilePatterns.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// The hardware swizzles the final address, so a slice is a plain offset.
static SmallVector<Value> lowerSlice(ImplicitLocOpBuilder &b, SliceOp op,
                                     AdaptorOf<SliceOp> adaptor) {
  return {addBytes(b, adaptor.getSource().front(),
                   Int(b, op.getRow()) * kTileDepth + op.getK())};
}

/// A matrix descriptor for each 32 of K of a tile. Its fields count 16 bytes.
static SmallVector<Value> describeTile(ImplicitLocOpBuilder &b, Value tile,
                                       int64_t depth) {
  constexpr int64_t kUnit = 16;
  constexpr int64_t kAddressMask = 0x3FFF;
  constexpr int64_t kEightRowStride = (kSwizzlePeriod / kUnit) << 32;
  constexpr int64_t kSwizzle128 = int64_t{1} << 62;

  Int address =
      Int(b, LLVM::PtrToIntOp::create(b, b.getI32Type(), tile)) / kUnit &
      kAddressMask;
  SmallVector<Value> descriptors;
  for (int64_t k = 0; k < depth; k += kMmaDepth)
    descriptors.push_back((address + k / kUnit).resize(64) |
                          (kEightRowStride | kSwizzle128));
  return descriptors;
}

static NVVM::WGMMATypes getWgmmaType(TileType tile) {
  return isa<Float8E5M2Type>(tile.getElementType()) ? NVVM::WGMMATypes::e5m2
                                                    : NVVM::WGMMATypes::e4m3;
}

static SmallVector<Value> lowerStart(ImplicitLocOpBuilder &b, StartMmaOp op,
                                     AdaptorOf<StartMmaOp> adaptor) {
  int64_t columns = op.getType().getValue().getDimSize(1);
  int64_t depth = op.getA().getType().getShape()[1];
  int64_t count = FragmentLayout::countElements(columns);
  SmallVector<Value> aDescriptors =
      describeTile(b, adaptor.getA().front(), depth);
  SmallVector<Value> bDescriptors =
      describeTile(b, adaptor.getB().front(), depth);

  Value sum = LLVM::PoisonOp::create(
      b, LLVM::LLVMStructType::getLiteral(
             b.getContext(), SmallVector<Type>(count, b.getF32Type())));
  if (op.getSum())
    for (auto [i, element] : llvm::enumerate(pin(b, adaptor.getSum())))
      sum =
          LLVM::InsertValueOp::create(b, sum, element, static_cast<int64_t>(i));

  NVVM::WgmmaFenceAlignedOp::create(b);
  auto shape = b.getAttr<NVVM::MMAShapeAttr>(kMmaRows, columns, kMmaDepth);
  auto keepSum = op.getSum() && !op.getOverwrite() ? NVVM::WGMMAScaleOut::one
                                                   : NVVM::WGMMAScaleOut::zero;
  for (auto [aDescriptor, bDescriptor] :
       llvm::zip_equal(aDescriptors, bDescriptors)) {
    sum = NVVM::WgmmaMmaAsyncOp::create(
        b, sum.getType(), sum, aDescriptor, bDescriptor, shape,
        getWgmmaType(op.getA().getType()), getWgmmaType(op.getB().getType()),
        NVVM::WGMMATypes::f32, keepSum, NVVM::WGMMAScaleIn::one,
        NVVM::WGMMAScaleIn::one, NVVM::MMALayout::row, NVVM::MMALayout::col,
        /*satfinite=*/nullptr);
    keepSum = NVVM::WGMMAScaleOut::one;
  }
  NVVM::WgmmaGroupSyncAlignedOp::create(b);

  return llvm::map_to_vector(llvm::seq(count), [&](int64_t i) -> Value {
    return LLVM::ExtractValueOp::create(b, sum, i);
  });
}

static SmallVector<Value> lowerAwait(ImplicitLocOpBuilder &b, AwaitMmaOp op,
                                     AdaptorOf<AwaitMmaOp> adaptor) {
  return awaitWgmma(b, adaptor.getPending(), op.getYounger());
}

void fp8gemm::addMmaPatterns(TilePatterns &patterns) {
  patterns.add(lowerSlice);
  patterns.add(lowerStart);
  patterns.add(lowerAwait);
}
