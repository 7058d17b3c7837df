//===- SplitK.cpp - Adding up a K split -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Warp w of every CTA in the cluster holds a part of the same rows. All of
// them send it to warp w of CTA `w % splits` and end. That warp adds the parts
// in the order of the ranks after its own, and goes on to the epilogue.
//
//===----------------------------------------------------------------------===//

#include "Machine/InlinePtx.h"
#include "TileToNVVM/TilePatterns.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// A lane moves four floats at a time, and the lanes' pieces lie side by side.
static constexpr int64_t kLaneFloats = 4;
static constexpr int64_t kLaneBytes = kLaneFloats * sizeof(float);

static int64_t getOffset(int64_t element) {
  return element / kLaneFloats * kWarpSize * kLaneBytes;
}

static SmallVector<Value> lowerSumSplits(ImplicitLocOpBuilder &b,
                                         SumSplitsOp op,
                                         AdaptorOf<SumSplitsOp> adaptor) {
  SmallVector<Value> sums = flatten(adaptor.getParts());
  auto count = static_cast<int64_t>(sums.size());
  int64_t splits = op.getSplits();
  int64_t partBytes = getOffset(count);
  int64_t inboxBytes = (splits - 1) * partBytes;

  auto roles = op->getParentOfType<WarpGroupsOp>();
  int64_t inboxes = llvm::divideCeilSigned(roles.getMathWarps(), splits);
  ImplicitLocOpBuilder prologue(op.getLoc(), roles);
  Barriers barriers(roles, inboxes, /*arrivals=*/Int(prologue, 1));
  Value memory = AllocOp::create(prologue, inboxes * inboxBytes, kLaneBytes);

  Int warp = getWarpId(b);
  Int rank = getClusterRank(b, splits);
  Int owner = warp % splits;
  Value barrier = barriers.get(b, warp / splits);
  Value inbox = addBytes(b, memory, warp / splits * inboxBytes);
  inbox = addBytes(b, inbox, getLaneId(b) * kLaneBytes);

  emitIf(b, rank != owner, [&] {
    Int turn = (rank + (splits - 1) - owner) % splits;
    Value remote = mapToCta(b, addBytes(b, inbox, turn * partBytes), owner);
    Value remoteBarrier = mapToCta(b, barrier, owner);
    for (int64_t i = 0; i < count; i += kLaneFloats)
      storeToCta(b, addBytes(b, remote, Int(b, getOffset(i))),
                 ValueRange(sums).slice(i, kLaneFloats), remoteBarrier);
    NVVM::Exit::create(b);
  });

  emitElected(b, [&] { arriveExpecting(b, barrier, inboxBytes); });
  awaitPhase(b, barrier, /*parity=*/Int(b, 0));
  for (int64_t turn = 0; turn < splits - 1; ++turn) {
    for (int64_t i = 0; i < count; i += kLaneFloats) {
      Value address =
          addBytes(b, inbox, Int(b, turn * partBytes + getOffset(i)));
      for (auto [j, part] : llvm::enumerate(
               loadScalars(b, sums[i].getType(), address, kLaneFloats)))
        sums[i + j] = addScalars(b, sums[i + j], part);
    }
  }
  return sums;
}

void fp8gemm::addSplitSumPatterns(TilePatterns &patterns) {
  patterns.add(lowerSumSplits);
}
