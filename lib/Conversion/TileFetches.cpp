//===- TileFetches.cpp - From global to shared memory ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Quantization.h"
#include "TilePatterns.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// The L2 policy that `createpolicy.fractional.L2::evict_first` gives.
static constexpr int64_t kEvictFirst = 0x12F0000000000000;

namespace {
/// What the copy engine brings into one part of a tile.
struct Box {
  Value matrix;
  Int row, column;
  int64_t rows, rowBytes;
};
} // namespace

/// With multicast, each of the CTAs that share the tile loads a part for all.
static void fetchBox(ImplicitLocOpBuilder &b, FetchOp op, const Box &box,
                     Value tile) {
  int64_t sharers = op.getMulticast();
  int64_t rows = box.rows / sharers;
  Int row = box.row;
  Value mask;
  if (sharers > 1) {
    Int rank =
        getClusterRank(b, op->getParentOfType<KernelOp>().getClusterSize());
    Int part = rank / op.getRankStride() % sharers;
    row = row + part * rows;
    // A CTA's own shared address is also its address in the cluster.
    Value address = LLVM::PtrToIntOp::create(
        b, b.getI32Type(), addBytes(b, tile, part * (rows * box.rowBytes)));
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

  Matrix source(b, box.matrix);
  Value map = source.getTensorMap(rows, box.rowBytes);
  Value policy =
      op.getEvictFirst() ? Value(Int(b, kEvictFirst, b.getI64Type())) : Value();
  NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp::create(
      b, tile, map, source.getCoordinates(row, box.column), op.getSignal(),
      /*im2colOffsets=*/ValueRange(), mask, policy, NVVM::TMALoadMode::TILE,
      /*isCTAOnly=*/sharers == 1, /*group=*/nullptr, /*predicate=*/Value());
}

static SmallVector<Value> lowerFetch(ImplicitLocOpBuilder &b, FetchOp op,
                                     AdaptorOf<FetchOp> adaptor) {
  int64_t rows = op.getTile().getType().getShape()[0];
  Int row(b, op.getRow()), k(b, op.getK());
  ValueRange tile = adaptor.getTile();
  if (!op.getMetadata()) {
    fetchBox(b, op, {op.getSource(), row, k, rows, kTileDepth}, tile[0]);
    return {};
  }
  fetchBox(b, op, {op.getSource(), row, k / 2, rows, kSparseValueBytes},
           tile[0]);
  fetchBox(b, op,
           {op.getMetadata(), row / kMetadataRows, k, rows / kMetadataRows,
            kTileDepth},
           tile[1]);
  return {};
}

/// The f32 that equals the narrower scale at `address`.
static Value loadNarrowScale(ImplicitLocOpBuilder &b, Value address,
                             Type type) {
  Value scale = LLVM::LoadOp::create(b, getStorageType(type), address);
  if (isa<Float8E8M0FNUType>(type))
    return decodeE8M0(b, scale);
  return arith::ExtFOp::create(b, b.getF32Type(), scale);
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

  auto getSource = [&](Int entry) {
    return scales.getClampedAddress(
        getBlockIndex(firstRow + entry * op.getStep(), op.getBlock().getRows()),
        column);
  };
  auto getDestination = [&](Int entry) {
    return addBytes(b, tile, entry * sizeof(float));
  };
  if (!op.isAsynchronous()) {
    // All loads come first, so that the warp waits for memory only once.
    SmallVector<std::pair<Int, Value>> loaded;
    for (int64_t first = 0; first < count; first += kWarpSize) {
      Int entry = getLaneId(b) + first;
      loaded.emplace_back(
          entry, loadNarrowScale(b, getSource(entry), scales.getElementType()));
    }
    for (const std::pair<Int, Value> &scale : loaded)
      emitIf(b, scale.first < count, [&] {
        LLVM::StoreOp::create(b, scale.second, getDestination(scale.first));
      });
    return {};
  }

  auto copySingly = [&] {
    forEachInWarp(b, count, [&](Int entry) {
      Value from = getSource(entry);
      copyAsync(b, getDestination(entry), from, sizeof(float));
    });
  };
  if (op.getBlock().getRows() != 1 || op.getStep() != 1 || count <= kWarpSize ||
      count % 4 != 0) {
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

static SmallVector<Value> lowerView(ImplicitLocOpBuilder &b, ViewOp op,
                                    AdaptorOf<ViewOp>) {
  if (!op.getType().getSparse())
    return {op.getAddress()};
  return {op.getAddress(),
          addBytes(b, op.getAddress(),
                   Int(b, op.getType().getShape()[0] * kSparseValueBytes))};
}

void fp8gemm::addFetchPatterns(TilePatterns &patterns) {
  patterns.add(lowerFetch);
  patterns.add(lowerFetchScales);
  patterns.add(lowerView);
}
