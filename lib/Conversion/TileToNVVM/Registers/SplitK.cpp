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

static SmallVector<Value> lowerReduceSplitK(ImplicitLocOpBuilder &b,
                                            ReduceSplitKOp op,
                                            AdaptorOf<ReduceSplitKOp> adaptor) {
  SmallVector<Value> accumulators = flatten(adaptor.getParts());
  auto count = static_cast<int64_t>(accumulators.size());
  int64_t splits = op.getSplits();
  int64_t partBytes = getOffset(count);
  auto role = op->getParentOfType<RoleOp>();
  WarpChannels planned =
      WarpChannels::forSplitK(role.getWarps(), splits, count);
  Value channels = createWarpChannels(role, planned);

  Int warp = getWarpId(b);
  Int rank = getClusterRank(b, splits);
  Int owner = warp % splits;
  Int index = warp / splits;
  auto slot = WarpSlotOp::create(b, channels, index);
  Value buffer = addBytes(b, slot.getBuffer(), getLaneId(b) * kLaneBytes);

  emitIf(b, rank != owner, [&] {
    Int turn = (rank + (splits - 1) - owner) % splits;
    Value remote = mapToCta(b, addBytes(b, buffer, turn * partBytes), owner);
    Value remoteBarrier = mapToCta(b, slot.getBarrier(), owner);
    for (int64_t i = 0; i < count; i += kLaneFloats)
      storeToCta(b, addBytes(b, remote, Int(b, getOffset(i))),
                 ValueRange(accumulators).slice(i, kLaneFloats), remoteBarrier);
    NVVM::Exit::create(b);
  });

  WarpExpectOp::create(b, channels, index, planned.bytes);
  WarpWaitOp::create(b, channels, index);
  for (int64_t turn = 0; turn < splits - 1; ++turn) {
    for (int64_t i = 0; i < count; i += kLaneFloats) {
      Value address =
          addBytes(b, buffer, Int(b, turn * partBytes + getOffset(i)));
      for (auto [j, part] : llvm::enumerate(
               loadScalars(b, accumulators[i].getType(), address, kLaneFloats)))
        accumulators[i + j] = addScalars(b, accumulators[i + j], part);
    }
  }
  return accumulators;
}

void fp8gemm::addSplitKPatterns(TilePatterns &patterns) {
  patterns.add(lowerReduceSplitK);
}
