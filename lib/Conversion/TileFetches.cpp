//===- TileFetches.cpp - From global to shared memory ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TilePatterns.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// The L2 policy that `createpolicy.fractional.L2::evict_first` gives.
static constexpr int64_t kEvictFirst = 0x12F0000000000000;

/// With multicast, each of the CTAs that share the tile loads a part for all.
static SmallVector<Value> lowerFetch(ImplicitLocOpBuilder &b, FetchOp op,
                                     AdaptorOf<FetchOp> adaptor) {
  int64_t sharers = op.getMulticast();
  int64_t rows = op.getTile().getType().getShape()[0] / sharers;
  Int row(b, op.getRow());
  Value tile = adaptor.getTile().front();
  Value mask;
  if (sharers > 1) {
    Int rank =
        getClusterRank(b, op->getParentOfType<KernelOp>().getClusterSize());
    Int part = rank / op.getRankStride() % sharers;
    row = row + part * rows;
    // A CTA's own shared address is also its address in the cluster.
    Value address = LLVM::PtrToIntOp::create(
        b, b.getI32Type(), addBytes(b, tile, part * (rows * kTileDepth)));
    tile = LLVM::IntToPtrOp::create(
        b,
        b.getType<LLVM::LLVMPointerType>(
            static_cast<unsigned>(NVVM::NVVMMemorySpace::SharedCluster)),
        address);

    Int ranks(b, 0);
    for (int64_t i = 0; i < sharers; ++i)
      ranks = ranks | Int(b, 1) << i * op.getRankStride();
    mask = (ranks << rank - part * op.getRankStride()).resize(16);
  }

  Matrix source(b, op.getSource());
  Value map = source.getTensorMap(rows, kTileDepth);
  Value policy =
      op.getEvictFirst() ? Value(Int(b, kEvictFirst, b.getI64Type())) : Value();
  NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp::create(
      b, tile, map, source.getCoordinates(row, op.getK()), op.getSignal(),
      /*im2colOffsets=*/ValueRange(), mask, policy, NVVM::TMALoadMode::TILE,
      /*isCTAOnly=*/sharers == 1, /*group=*/nullptr, /*predicate=*/Value());
  return {};
}

/// The bits of the f32 that equals the bf16 or E8M0 scale at `address`.
static Value loadNarrowScale(ImplicitLocOpBuilder &b, Value address,
                             Type type) {
  Int bits =
      Int(b, LLVM::LoadOp::create(
                 b, b.getIntegerType(type.getIntOrFloatBitWidth()), address))
          .resize(32);
  if (!isa<Float8E8M0FNUType>(type))
    return bits << 16;
  // The byte is f32's exponent, but 0 is 2^-127 and 255 is NaN. Both of those
  // have the mantissa's first bit set.
  Int isSpecial = ((bits + 1) & 0xFF) < 2;
  Int exponent = bits << 23;
  return exponent | isSpecial.resize(32) << 22;
}

/// Calls `body` with each index below `count`, which the lanes share out.
static void forEachInWarp(ImplicitLocOpBuilder &b, int64_t count,
                          function_ref<void(Int)> body) {
  Int lane = getLaneId(b);
  // A producer has too few registers for the addresses of a longer unrolled
  // loop.
  if (count > 2 * kWarpSize) {
    Int end(b, count), step(b, kWarpSize);
    return emitFor(b, lane, end, step, body);
  }
  for (int64_t first = 0; first < count; first += kWarpSize) {
    Int index = lane + first;
    emitIf(b, index < count, [&] { body(index); });
  }
}

static void copyAsync(ImplicitLocOpBuilder &b, Value to, Value from,
                      int64_t bytes) {
  // Single scales go through L1, where the next K blocks may find their own.
  auto cache = bytes == 16 ? NVVM::LoadCacheModifierKind::CG
                           : NVVM::LoadCacheModifierKind::CA;
  NVVM::CpAsyncOp::create(b, to, from, bytes, cache, /*cpSize=*/Value());
}

/// The lanes of a warp copy the scales, so any strides will do.
static SmallVector<Value> lowerFetchScales(ImplicitLocOpBuilder &b,
                                           FetchScalesOp op,
                                           AdaptorOf<FetchScalesOp> adaptor) {
  auto getBlockIndex = [&](Int index, int64_t block) {
    return block == kWholeExtent ? Int(b, 0) : index / block;
  };
  Matrix scales(b, op.getSource());
  Int firstRow(b, op.getRow());
  Int column = getBlockIndex(Int(b, op.getK()), op.getBlock().getK());
  Value tile = adaptor.getTile().front();
  int64_t count = op.getTile().getType().getShape()[0];

  auto copySingly = [&] {
    forEachInWarp(b, count, [&](Int entry) {
      Int row = getBlockIndex(firstRow + entry * op.getStep(),
                              op.getBlock().getRows());
      Value from = scales.getClampedAddress(row, column);
      Value to = addBytes(b, tile, entry * sizeof(float));
      if (op.isAsynchronous())
        return copyAsync(b, to, from, sizeof(float));
      Type type = op.getSource().getType().getElementType();
      LLVM::StoreOp::create(b, loadNarrowScale(b, from, type), to);
    });
  };
  if (!op.isAsynchronous() || op.getBlock().getRows() != 1 ||
      op.getStep() != 1 || count <= kWarpSize || count % 4 != 0) {
    copySingly();
    return {};
  }

  // Many scales that lie side by side go four at a time.
  Value first = scales.getClampedAddress(firstRow, column);
  Int isAligned =
      Int(b, LLVM::PtrToIntOp::create(b, b.getI32Type(), first)) % 16 == 0;
  Int isContiguous = scales.getStride(0) == 1;
  Int lastRow = firstRow + (count - 1);
  Int isInside = lastRow < scales.getSize(0);
  auto copyInFours = [&] {
    forEachInWarp(b, count / 4, [&](Int piece) {
      Value to = addBytes(b, tile, piece * 16);
      copyAsync(b, to, addBytes(b, first, piece * 16), 16);
    });
  };
  emitIf(b, isAligned & isContiguous & isInside, copyInFours, copySingly);
  return {};
}

static SmallVector<Value> lowerView(ImplicitLocOpBuilder &, ViewOp op,
                                    AdaptorOf<ViewOp>) {
  return {op.getAddress()};
}

void fp8gemm::addFetchPatterns(TilePatterns &patterns) {
  patterns.add(lowerFetch);
  patterns.add(lowerFetchScales);
  patterns.add(lowerView);
}
