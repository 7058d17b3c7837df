//===- LowerChannels.cpp - Channels as buffers and mbarriers --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A slot's "full" barrier completes a phase when every producer has committed
// and every copy has landed, and its "empty" barrier when every math warp that
// was sent the data has released it. Each thread keeps its own position in the
// ring, and the parity of the lap that it is in.
//
//===----------------------------------------------------------------------===//

#include "Machine.h"
#include "fp8gemm/Conversion/Passes.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_LOWERCHANNELSPASS
#include "fp8gemm/Conversion/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
/// How one role fills a slot.
struct Fill {
  explicit Fill(AcquireOp acquire);

  /// Delivered by the copy engine, with what other CTAs multicast. Scales do
  /// not count: how they travel is known only at run time, so their fetches
  /// keep the phase open themselves.
  int64_t bulkBytes = 0;
  bool isMulticast = false;
};

class ChannelLowering {
public:
  ChannelLowering(CreateChannelOp channel, WarpGroupsOp roles)
      : channel(channel), roles(roles), b(channel.getLoc(), roles) {}

  void run();

private:
  void allocate(int64_t fillArrivals);
  Int takeSlot(const Barriers &barriers, bool previousLap);
  void replaceTiles(ValueRange tiles, Int slot);
  void lowerAcquire(AcquireOp acquire);
  void lowerWait(WaitOp wait);
  void commit(const Fill &fill, Value barrier);
  void release(Value barrier);
  void drain();

  CreateChannelOp channel;
  WarpGroupsOp roles;
  ImplicitLocOpBuilder b;
  /// The CTAs whose math warps must release a slot before it is filled again.
  int64_t readers = 1;
  Barriers full, empty;
  SmallVector<Value> buffers;
  /// Variables of each thread.
  Value position, parity;
};
} // namespace

Fill::Fill(AcquireOp acquire) {
  for (Value tile : acquire.getTiles()) {
    for (Operation *user : tile.getUsers()) {
      if (auto fetch = dyn_cast<FetchOp>(user)) {
        bulkBytes += fetch.getTile().getType().getBytes();
        isMulticast |= fetch.getMulticast() > 1;
      }
    }
  }
}

static int64_t getSlotBytes(TileType tile) {
  return llvm::alignTo(tile.getBytes(), 16);
}

void ChannelLowering::allocate(int64_t fillArrivals) {
  int64_t depth = channel.getDepth();
  for (TileType tile : channel.getType().getTiles())
    buffers.push_back(
        AllocOp::create(b, depth * getSlotBytes(tile),
                        tile.getShape().size() == 2 ? kSwizzlePeriod : 16));
  full = Barriers(roles, depth, fillArrivals);
  empty = Barriers(roles, depth, roles.getMathWarps() * readers);

  b.setInsertionPoint(roles);
  for (Value *variable : {&position, &parity}) {
    *variable = declareVariable(b, b.getI32Type());
    LLVM::StoreOp::create(b, Int(b, 0), *variable);
  }
}

/// Waits for the next slot's barrier. A new barrier counts as having completed
/// the lap before the first, so the producers do not wait in their first lap.
Int ChannelLowering::takeSlot(const Barriers &barriers, bool previousLap) {
  Int slot(b, LLVM::LoadOp::create(b, b.getI32Type(), position));
  Int lap(b, LLVM::LoadOp::create(b, b.getI32Type(), parity));
  Value barrier = barriers.get(b, slot);
  awaitPhase(b, barrier, previousLap ? lap ^ 1 : lap);

  Int isLast = slot == channel.getDepth() - 1;
  Int next = slot + 1;
  LLVM::StoreOp::create(b, isLast.select(Int(b, 0), next), position);
  LLVM::StoreOp::create(b, lap ^ isLast.resize(32), parity);
  return slot;
}

void ChannelLowering::replaceTiles(ValueRange tiles, Int slot) {
  for (auto [tile, buffer] : llvm::zip_equal(tiles, buffers)) {
    if (tile.use_empty())
      continue;
    auto type = cast<TileType>(tile.getType());
    tile.replaceAllUsesWith(ViewOp::create(
        b, type, addBytes(b, buffer, slot * getSlotBytes(type))));
  }
}

void ChannelLowering::commit(const Fill &fill, Value barrier) {
  // The copy engine is driven by one thread, and all else by a warp.
  if (fill.bulkBytes != 0)
    return arriveExpecting(b, barrier, fill.bulkBytes);
  syncWarp(b);
  emitIf(b, getLaneId(b) == 0, [&] { arrive(b, barrier); });
}

void ChannelLowering::release(Value barrier) {
  // Lane i speaks for the warp to CTA i.
  syncWarp(b);
  Int lane = getLaneId(b);
  emitIf(b, lane < readers, [&] {
    arrive(b, readers > 1 ? mapToCta(b, barrier, lane) : barrier);
  });
}

void ChannelLowering::lowerAcquire(AcquireOp acquire) {
  Fill fill(acquire);
  b.setInsertionPoint(acquire);
  Int slot = takeSlot(empty, /*previousLap=*/true);
  replaceTiles(acquire.getTiles(), slot);
  Value barrier = full.get(b, slot);
  for (Operation *user : llvm::to_vector(acquire.getSlot().getUsers())) {
    if (!isa<CommitOp>(user)) {
      user->replaceUsesOfWith(acquire.getSlot(), barrier);
      continue;
    }
    b.setInsertionPoint(user);
    commit(fill, barrier);
    user->erase();
  }
  acquire.erase();
}

void ChannelLowering::lowerWait(WaitOp wait) {
  b.setInsertionPoint(wait);
  Int slot = takeSlot(full, /*previousLap=*/false);
  replaceTiles(wait.getTiles(), slot);
  for (Operation *user : llvm::to_vector(wait.getSlot().getUsers())) {
    b.setInsertionPoint(user);
    release(empty.get(b, slot));
    user->erase();
  }
  wait.erase();
}

/// Keeps the CTA alive until other CTAs have made their last arrivals on it.
void ChannelLowering::drain() {
  b.setInsertionPointToEnd(&roles.getOperandsRegion().front());
  Int zero(b, 0), depth(b, channel.getDepth()), one(b, 1);
  emitFor(b, zero, depth, one,
          [&](Int) { takeSlot(empty, /*previousLap=*/true); });
}

void ChannelLowering::run() {
  auto users = llvm::to_vector(channel->getUsers());
  int64_t fillArrivals = 0;
  for (Operation *user : users) {
    if (auto acquire = dyn_cast<AcquireOp>(user)) {
      Fill fill(acquire);
      ++fillArrivals;
      if (fill.isMulticast)
        readers = cast<KernelOp>(roles->getParentOp()).getClusterSize();
    }
  }

  allocate(fillArrivals);
  for (Operation *user : users) {
    if (auto acquire = dyn_cast<AcquireOp>(user))
      lowerAcquire(acquire);
    else
      lowerWait(cast<WaitOp>(user));
  }
  if (readers > 1)
    drain();
  channel.erase();
}

/// Whether `take` is an acquire or a wait whose slot goes to the matching ops.
static bool followsProtocol(Operation *take) {
  if (auto acquire = dyn_cast<AcquireOp>(take))
    return llvm::all_of(acquire.getSlot().getUsers(),
                        llvm::IsaPred<FetchOp, FetchScalesOp, CommitOp>);
  auto wait = dyn_cast<WaitOp>(take);
  return wait &&
         llvm::all_of(wait.getSlot().getUsers(), llvm::IsaPred<ReleaseOp>);
}

static LogicalResult lowerChannel(CreateChannelOp channel) {
  WarpGroupsOp roles;
  for (Operation *user : channel->getUsers()) {
    auto parent = user->getParentOfType<WarpGroupsOp>();
    if (!parent || !isa<KernelOp>(parent->getParentOp()) ||
        (roles && roles != parent) || !followsProtocol(user))
      return user->emitOpError(
          "must take a slot and give it back, in the roles of one kernel");
    roles = parent;
  }
  if (roles)
    ChannelLowering(channel, roles).run();
  else
    channel.erase();
  return success();
}

namespace {
struct LowerChannels : fp8gemm::impl::LowerChannelsPassBase<LowerChannels> {
  void runOnOperation() override {
    if (failed(rewriteEach<CreateChannelOp>(getOperation(), lowerChannel)))
      signalPassFailure();
  }
};
} // namespace
