//===- LowerChannels.cpp - Channels as buffers and mbarriers --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A slot's "full" barrier completes a phase when every producer has committed
// and every copy has landed, and its "empty" barrier when every warp that
// was sent the data has released it. Each thread carries its own stage and
// phase through its loops.
//
// TMA and the tensor cores use another proxy than threads do, so a fence comes
// wherever a tile passes from threads to them.
//
// The MMA role arrives with `tcgen05.commit`, once its MMAs have ended. In a
// pair, the first CTA does that for both. The second only tells the first when
// its own half of a slot is full.
//
//===----------------------------------------------------------------------===//

#include "AsyncToNVVM/Barriers.h"
#include "Machine/TensorMemory.h"
#include "fp8gemm/Conversion/Passes.h"
#include "llvm/ADT/SmallSet.h"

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

  /// Delivered by TMA, with what other CTAs multicast. Scales do
  /// not count: how they travel is known only at run time, so their loads
  /// keep the phase open themselves.
  int64_t bulkBytes = 0;
  bool isMulticast = false;
  /// Whether threads write what the tensor cores will read.
  bool isComputed = false;
  /// Those of the commit, and of each lane that may use `cp.async`. Such a load
  /// could also raise the barrier's count first, but compute-sanitizer's
  /// synccheck takes that for an overflow.
  int64_t arrivals;
};

class ChannelLowering {
public:
  ChannelLowering(CreateChannelOp channel, WarpSpecializeOp roles)
      : channel(channel), b(channel.getLoc(), roles),
        isPaired(getKernel(b).getPaired()) {}

  void run();

private:
  void placeProxyFences(ArrayRef<Operation *> takes);
  void allocate(int64_t fillArrivals);
  Int takeSlot(const Barriers &barriers, bool previousPhase);
  void replaceTiles(ValueRange tiles, Int slot);
  Int mayLoadEarly(AcquireOp acquire);
  void lowerEarlyAcquire(AcquireOp acquire);
  void skipEarlyLoads(AcquireOp acquire);
  void fenceRefill(AcquireOp acquire);
  void lowerAcquire(AcquireOp acquire);
  void lowerWait(WaitOp wait);
  void commit(const Fill &fill, Value barrier);
  void release(Value barrier);
  void prepareMmas(Value barrier);
  void drain();

  CreateChannelOp channel;
  ImplicitLocOpBuilder b;
  /// The role that reads, and the one that loads operands if any does.
  RoleOp consumer, loader;
  bool isPaired;
  bool isFilledByMmas = false, isReadByMmas = false;
  /// The CTAs that must release a slot before it is filled again.
  int64_t readers = 1;
  /// The positions in a slot of the tiles that TMA writes and threads read.
  llvm::SmallSet<unsigned, 4> fencedTiles;
  bool fencesRelease = false;
  /// Whether the tensor cores read what `cp.async` has written.
  bool fencesWait = false;
  Barriers full, empty;
  SmallVector<Value> buffers;
  RingPosition position;
  /// How many of the next slots have their constant tiles; null if none does.
  Variable earlySlots;
};
} // namespace

static RoleOp getRole(Operation *op) { return op->getParentOfType<RoleOp>(); }

/// Whether an op that `matches` uses `tile` or a slice of it.
static bool isUsedBy(Value tile, function_ref<bool(Operation *)> matches) {
  return llvm::any_of(tile.getUsers(), [&](Operation *user) {
    return isa<SliceOp>(user) ? isUsedBy(user->getResult(0), matches)
                              : matches(user);
  });
}

static bool loadsBy(Operation *op, CopyMethod method) {
  if (auto scales = dyn_cast<AsyncLoadScalesOp>(op))
    return scales.getMethod() == method;
  auto load = dyn_cast<AsyncLoadOp>(op);
  return load && load.getMethod() == method;
}

Fill::Fill(AcquireOp acquire) : arrivals(getRole(acquire).getWarps()) {
  for (Operation *user : acquire.getSlot().getUsers()) {
    auto load = dyn_cast<AsyncLoadOp>(user);
    if (load && loadsBy(load, CopyMethod::Tma)) {
      bulkBytes += load.getTile().getType().getBytes();
      isMulticast |= load.getMulticast() > 1;
    } else if (loadsBy(user, CopyMethod::Tma) ||
               loadsBy(user, CopyMethod::CpAsync)) {
      arrivals += kWarpSize;
    }
  }
  for (Value tile : acquire.getTiles())
    isComputed |= isUsedBy(tile, llvm::IsaPred<AsyncWriteOp>);
}

/// In bytes, or in columns of tensor memory.
static int64_t getSlotPitch(TileType tile) {
  return tile.isAccumulator() ? tile.getShape()[1]
                              : llvm::alignTo(tile.getBytes(), 16);
}

/// WGMMA and tcgen05 read through the async proxy, as TMA writes.
static bool isAsyncMma(Operation *op) {
  return isa<AsyncMmaOp, AccumulateOp>(op);
}

/// Threads load all else, and a WGMMA's sparse metadata too.
static bool isReadByThreads(Value tile) {
  return isUsedBy(tile, [&](Operation *user) {
    return !isAsyncMma(user) ||
           (isa<AsyncMmaOp>(user) && cast<TileType>(tile.getType()).isSparse());
  });
}

/// A release does not wait for the warp's loads, and TMA's next write is not
/// ordered behind them unless a proxy fence lies in between. The fence costs a
/// consumer up to 8% of its time and a producer almost none, but a producer's
/// covers only its own CTA. So consumers fence what is multicast, and the
/// operands of their own MMAs, and producers fence the rest.
void ChannelLowering::placeProxyFences(ArrayRef<Operation *> takes) {
  llvm::SmallDenseMap<unsigned, Operation *> loads;
  for (Operation *take :
       llvm::make_filter_range(takes, llvm::IsaPred<AcquireOp>))
    for (OpResult tile : cast<AcquireOp>(take).getTiles())
      for (Operation *user : tile.getUsers())
        loads[tile.getResultNumber()] = user;

  for (Operation *take :
       llvm::make_filter_range(takes, llvm::IsaPred<WaitOp>)) {
    for (OpResult tile : cast<WaitOp>(take).getTiles()) {
      Operation *load = loads.lookup(tile.getResultNumber());
      if (!load)
        continue;
      fencesWait |=
          loadsBy(load, CopyMethod::CpAsync) && isUsedBy(tile, isAsyncMma);
      if (!loadsBy(load, CopyMethod::Tma) || !isReadByThreads(tile))
        continue;
      fencedTiles.insert(tile.getResultNumber());
      auto operand = dyn_cast<AsyncLoadOp>(load);
      fencesRelease |= isUsedBy(tile, llvm::IsaPred<MmaOp, BlockMmaOp>) ||
                       (operand && operand.getMulticast() > 1 &&
                        isUsedBy(tile, llvm::IsaPred<ToRegistersOp, DecodeOp>));
    }
  }
}

void ChannelLowering::allocate(int64_t fillArrivals) {
  int64_t stages = channel.getStages();
  for (TileType tile : channel.getType().getTiles()) {
    int64_t size = stages * getSlotPitch(tile);
    if (tile.isAccumulator())
      buffers.push_back(TensorAllocOp::create(b, size));
    else
      buffers.push_back(AllocOp::create(b, size, tile.getAlignment()));
  }

  Int fills(b, fillArrivals);
  if (isPaired && isReadByMmas)
    fills = fills + (getClusterRank(b, 2) ^ 1);
  full = Barriers(b, stages, fills);
  empty = Barriers(b, stages,
                   Int(b, readers * (consumer ? consumer.getWarps() : 1)));
  position = RingPosition(b, stages);
}

/// Waits for the next slot's barrier. A new barrier counts as having completed
/// the phase before the first, so the producers do not wait in their first
/// phase.
Int ChannelLowering::takeSlot(const Barriers &barriers, bool previousPhase) {
  Int slot = position.stage.get(b);
  Int phase = position.phase.get(b);
  Value barrier = barriers.get(b, slot);
  auto await = [&] {
    awaitPhase(b, barrier, previousPhase ? phase ^ 1 : phase);
  };
  if (previousPhase && isFilledByMmas)
    emitInLeader(b, await);
  else
    await();
  if (isFilledByMmas)
    fenceAfterWaiting(b);

  position.advance(b);
  return slot;
}

void ChannelLowering::replaceTiles(ValueRange tiles, Int slot) {
  for (auto [tile, buffer] : llvm::zip_equal(tiles, buffers)) {
    if (tile.use_empty())
      continue;
    auto type = cast<TileType>(tile.getType());
    Value address = addBytes(b, buffer, slot * getSlotPitch(type));
    tile.replaceAllUsesWith(type.isAccumulator()
                                ? Value(TensorViewOp::create(b, type, address))
                                : Value(ViewOp::create(b, type, address)));
  }
}

void ChannelLowering::commit(const Fill &fill, Value barrier) {
  if (isFilledByMmas)
    return emitInLeader(b,
                        [&] { arriveAfterMmas(b, barrier, isPaired ? 2 : 1); });
  // TMA is driven by one thread, and all else by whole warps.
  if (fill.bulkBytes != 0)
    return arriveExpecting(b, barrier, fill.bulkBytes);
  if (fill.isComputed)
    fenceAsyncProxy(b);
  syncWarp(b);
  emitIf(b, getLaneId(b) == 0, [&] { arrive(b, barrier); });
}

void ChannelLowering::release(Value barrier) {
  if (isReadByMmas)
    return emitInLeader(
        b, [&] { arriveAfterMmas(b, barrier, isPaired ? 2 : readers); });
  if (isFilledByMmas)
    fenceBeforeArriving(b);
  if (fencesRelease)
    fenceAsyncProxy(b);
  // Lane i speaks for the warp to CTA i. Only the first of a pair fills
  // accumulators.
  syncWarp(b);
  Int lane = getLaneId(b);
  emitIf(b, lane < (isFilledByMmas ? 1 : readers), [&] {
    arrive(b, readers > 1 ? mapToCta(b, barrier, lane) : barrier);
  });
}

/// Hands a full slot to the tensor cores.
void ChannelLowering::prepareMmas(Value barrier) {
  if (isPaired)
    emitIf(b, getClusterRank(b, 2) != 0,
           [&] { arrive(b, mapToCta(b, barrier, Int(b, 0))); });
  fenceAfterWaiting(b);
}

/// The caller's promise does not cover what this call has copied or computed.
Int ChannelLowering::mayLoadEarly(AcquireOp acquire) {
  Int holds(b, 1, b.getI1Type());
  for (Operation *user : acquire.getSlot().getUsers())
    for (Value operand : user->getOperands())
      if (isa<MatrixType>(operand.getType()))
        holds = holds & Matrix(b, operand).isUnwritten();
  return holds;
}

/// The slots of the first phase are free.
void ChannelLowering::lowerEarlyAcquire(AcquireOp acquire) {
  Block *block = acquire->getBlock();
  b.setInsertionPoint(block, block->without_terminator().end());
  emitIf(b, mayLoadEarly(acquire), [&] {
    Int slot = earlySlots.get(b);
    earlySlots.set(b, slot + 1);
    replaceTiles(acquire.getTiles(), slot);
    Value barrier = full.get(b, slot);
    for (Operation &op : llvm::make_early_inc_range(*block))
      if (llvm::is_contained(op.getOperands(), acquire.getSlot()))
        op.moveBefore(b.getBlock(), b.getInsertionPoint());
    acquire.getSlot().replaceAllUsesWith(barrier);
  });
  acquire.erase();
}

void ChannelLowering::skipEarlyLoads(AcquireOp acquire) {
  b.setInsertionPoint(acquire);
  Int ahead = earlySlots.get(b);
  earlySlots.set(b, ahead.max(1) - 1);
  for (Operation *user : llvm::to_vector(acquire.getSlot().getUsers())) {
    if (auto load = dyn_cast<AsyncLoadOp>(user); load && load.getConstant()) {
      b.setInsertionPoint(load);
      emitIf(b, ahead == 0,
             [&] { load->moveBefore(b.getBlock(), b.getInsertionPoint()); });
    }
  }
}

/// Scales may turn out to need `cp.async`. A fence would then make each step
/// wait for the last one's copies, so their load decides.
void ChannelLowering::fenceRefill(AcquireOp acquire) {
  SmallVector<Operation *> users;
  for (OpResult tile : acquire.getTiles())
    if (fencedTiles.contains(tile.getResultNumber()))
      llvm::append_range(users, tile.getUsers());
  if (!llvm::all_of(users, llvm::IsaPred<AsyncLoadScalesOp>))
    return fenceAsyncProxy(b);
  for (Operation *load : users)
    cast<AsyncLoadScalesOp>(load).setFenced(true);
}

void ChannelLowering::lowerAcquire(AcquireOp acquire) {
  if (acquire.getEarly())
    return lowerEarlyAcquire(acquire);
  if (earlySlots && getRole(acquire) == loader)
    skipEarlyLoads(acquire);
  Fill fill(acquire);
  b.setInsertionPoint(acquire);
  Int slot = takeSlot(empty, /*previousPhase=*/true);
  if (!fencesRelease)
    fenceRefill(acquire);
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
  Int slot = takeSlot(full, /*previousPhase=*/false);
  if (fencesWait)
    fenceAsyncProxy(b);
  if (isReadByMmas)
    prepareMmas(full.get(b, slot));
  replaceTiles(wait.getTiles(), slot);
  for (Operation *user : llvm::to_vector(wait.getSlot().getUsers())) {
    b.setInsertionPoint(user);
    release(empty.get(b, slot));
    user->erase();
  }
  wait.erase();
}

/// Keeps the CTA alive until other CTAs and MMAs have made their last arrivals
/// on it.
void ChannelLowering::drain() {
  b.setInsertionPointToEnd(loader.getBody());
  Int zero(b, 0), stages(b, channel.getStages()), one(b, 1);
  emitFor(b, zero, stages, one,
          [&](Int) { takeSlot(empty, /*previousPhase=*/true); });
}

void ChannelLowering::run() {
  auto users = llvm::to_vector(channel->getUsers());
  // A role may acquire slots in several places.
  DenseMap<RoleOp, int64_t> arrivals;
  bool isFilledEarly = false;
  for (Operation *user : users) {
    auto acquire = dyn_cast<AcquireOp>(user);
    if (!acquire) {
      consumer = getRole(user);
    } else if (acquire.getEarly()) {
      isFilledEarly = true;
    } else {
      Fill fill(acquire);
      arrivals[getRole(user)] = fill.arrivals;
      if (fill.isMulticast)
        readers = getKernel(b).getClusterSize();
      if (fill.bulkBytes != 0)
        loader = getRole(user);
    }
  }
  isFilledByMmas = channel.getType().getTiles().front().isAccumulator();
  isReadByMmas = consumer && holds(consumer, llvm::IsaPred<AccumulateOp>);
  if (isPaired && isFilledByMmas)
    readers = 2;

  placeProxyFences(users);
  allocate(llvm::sum_of(llvm::make_second_range(arrivals)));
  if (isFilledEarly)
    earlySlots = Variable(b);
  for (Operation *user : users) {
    if (auto acquire = dyn_cast<AcquireOp>(user))
      lowerAcquire(acquire);
    else
      lowerWait(cast<WaitOp>(user));
  }
  if (loader && (readers > 1 || isReadByMmas))
    drain();
  channel.erase();
}

/// Whether `take` is an acquire or a wait whose slot goes to the matching ops.
static bool followsProtocol(Operation *take) {
  if (auto acquire = dyn_cast<AcquireOp>(take))
    return llvm::all_of(acquire.getSlot().getUsers(), [&](Operation *user) {
      return isa<AsyncLoadOp>(user) ||
             (!acquire.getEarly() && isa<AsyncLoadScalesOp, CommitOp>(user));
    });
  auto wait = dyn_cast<WaitOp>(take);
  return wait &&
         llvm::all_of(wait.getSlot().getUsers(), llvm::IsaPred<ReleaseOp>);
}

/// Whether the role has the threads that the load is written for.
static bool suitsRole(Operation *load) {
  RoleOp role = getRole(load);
  return role && role.getWarps() == 1 &&
         role.isElected() ==
             (isa<AsyncLoadOp>(load) && loadsBy(load, CopyMethod::Tma));
}

static LogicalResult lowerChannel(CreateChannelOp channel) {
  WarpSpecializeOp roles;
  RoleOp consumer;
  for (Operation *user : channel->getUsers()) {
    auto parent = user->getParentOfType<WarpSpecializeOp>();
    if (!parent || !isa<KernelOp>(parent->getParentOp()) ||
        (roles && roles != parent) || !followsProtocol(user))
      return user->emitOpError(
          "must take a slot and give it back, in the roles of one kernel");
    for (Operation *load : user->getResult(0).getUsers())
      if (isa<AsyncLoadOp, AsyncLoadScalesOp>(load) && !suitsRole(load))
        return load->emitOpError("needs a role of one warp, which is elected "
                                 "only for an operand's TMA load");
    roles = parent;
    if (!isa<WaitOp>(user))
      continue;
    if (consumer && consumer != getRole(user))
      return channel.emitOpError("must be read by only one role");
    consumer = getRole(user);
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
    if (failed(rewriteEach<CreateChannelOp>(getOperation(), lowerChannel)) ||
        failed(rewriteEach<KernelOp>(getOperation(), threadVariables)))
      signalPassFailure();
  }
};
} // namespace
