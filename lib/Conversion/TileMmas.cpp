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
  Int row(b, op.getRow());
  ValueRange tile = adaptor.getSource();
  if (!op.getType().getSparse())
    return {addBytes(b, tile[0], row * kTileDepth + op.getK())};
  Value values = addBytes(b, tile[0], row * kSparseValueBytes + op.getK() / 2);
  return {values, addBytes(b, tile[1], row * kMetadataBytes + op.getK() / 8)};
}

/// What a matrix descriptor's fields count.
static constexpr int64_t kUnit = 16;

/// `bytes / kUnit`, for a sum of products that are each a multiple of it.
static Int countUnits(ImplicitLocOpBuilder &b, Value bytes) {
  auto isMultiple = [](Value value) {
    return getConstantIntValue(value).value_or(1) % kUnit == 0;
  };
  if (auto sum = bytes.getDefiningOp<arith::AddIOp>();
      sum && isMultiple(sum.getRhs()))
    return countUnits(b, sum.getLhs()) + Int(b, sum.getRhs()) / kUnit;
  if (auto product = bytes.getDefiningOp<arith::MulIOp>();
      product && isMultiple(product.getRhs()))
    return Int(b, product.getLhs()) * (Int(b, product.getRhs()) / kUnit);
  return Int(b, bytes) / kUnit;
}

/// An address as a descriptor has it. It is summed from the address's terms, so
/// that the main loop has one instruction between a slot's number and its MMA.
static Int getAddressField(ImplicitLocOpBuilder &b, Value address) {
  auto offset = address.getDefiningOp<LLVM::GEPOp>();
  if (!offset || !offset.getElemType().isInteger(8)) {
    constexpr int64_t kAddressMask = 0x3FFF;
    return Int(b, LLVM::PtrToIntOp::create(b, b.getI32Type(), address)) /
               kUnit &
           kAddressMask;
  }
  Int base = getAddressField(b, offset.getBase());
  if (offset.getDynamicIndices().empty())
    return base + offset.getRawConstantIndices()[0] / kUnit;
  return base + countUnits(b, offset.getDynamicIndices()[0]);
}

/// A matrix descriptor for each of `count` MMAs along K, which are `stepBytes`
/// apart in rows of `rowBytes`.
static SmallVector<Value> describeTile(ImplicitLocOpBuilder &b, Value tile,
                                       int64_t rowBytes, int64_t count,
                                       int64_t stepBytes) {

  uint64_t eightRowStride = 8 * rowBytes / kUnit;
  uint64_t swizzle = rowBytes == kSwizzleBytes ? 1 : 2;
  auto layout = static_cast<int64_t>(eightRowStride << 32 | swizzle << 62);

  Int address = getAddressField(b, tile);
  return llvm::map_to_vector(llvm::seq(count), [&](int64_t i) -> Value {
    return (address + i * stepBytes / kUnit).resize(64) | layout;
  });
}

/// This thread's metadata for each of `count` sparse MMAs. Lane l has 32 of K,
/// from 32 (l / 2 % 2), of the warp's row l / 4 + 8 (l % 2).
static SmallVector<Value> loadMetadata(ImplicitLocOpBuilder &b, Value metadata,
                                       int64_t count) {
  FragmentLayout layout(b);
  Int row = layout.getRow(0) + layout.lane % 2 * 8;
  Int offset = row * kMetadataBytes + layout.lane / 2 % 2 * sizeof(int32_t);
  Int address =
      Int(b, LLVM::PtrToIntOp::create(b, b.getI32Type(), metadata)) + offset;
  address = address ^ address / kSwizzleBytes % 8 * 16;
  Value pointer =
      LLVM::IntToPtrOp::create(b, metadata.getType(), Value(address));

  return llvm::map_to_vector(llvm::seq(count), [&](int64_t i) -> Value {
    Int bits(b, LLVM::LoadOp::create(
                    b, b.getI32Type(),
                    addBytes(b, pointer, Int(b, i * kSparseMmaDepth / 8))));
    // Past the operand's edge the copy engine gives the positions 0 and 0,
    // which the MMA does not allow. This makes the second at least 1.
    return bits | ((bits / 2 ^ -1) & 0x44444444);
  });
}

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
  int64_t mmaDepth = a.getSparse() ? kSparseMmaDepth : kMmaDepth;
  int64_t count = a.getShape()[1] / mmaDepth;
  SmallVector<Value> aDescriptors = describeTile(
      b, adaptor.getA().front(), a.getSparse() ? kSparseValueBytes : kTileDepth,
      count, kMmaDepth);
  SmallVector<Value> bDescriptors =
      describeTile(b, adaptor.getB().front(), kTileDepth, count, mmaDepth);
  SmallVector<Value> metadata;
  if (a.getSparse())
    metadata = pin(b, loadMetadata(b, adaptor.getA().back(), count));

  int64_t columns = type.getDimSize(1);
  SmallVector<Value> sum =
      op.getSum() ? pin(b, adaptor.getSum())
                  : SmallVector<Value>(
                        FragmentLayout::countElements(columns),
                        LLVM::PoisonOp::create(b, type.getElementType()));
  NVVM::WgmmaFenceAlignedOp::create(b);
  for (int64_t i = 0; i < count; ++i) {
    Wgmma mma{columns,
              getWgmmaType(a),
              getWgmmaType(op.getB().getType()),
              aDescriptors[i],
              bDescriptors[i],
              /*keepsSum=*/i > 0 || (op.getSum() && !op.getOverwrite())};
    sum = a.getSparse() ? startSparseWgmma(b, mma, sum, metadata[i])
                        : startDenseWgmma(b, mma, sum);
  }
  NVVM::WgmmaGroupSyncAlignedOp::create(b);
  return sum;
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
