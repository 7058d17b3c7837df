//===- TileFetches.cpp - Operands into shared memory ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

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

  patterns.add(lowerView);
}
