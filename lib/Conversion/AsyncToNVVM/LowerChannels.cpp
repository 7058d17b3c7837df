//===- LowerChannels.cpp - Channels as buffers and mbarriers --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A slot's "full" barrier completes a phase when every producer has committed
// and every copy has landed, and its "empty" barrier when every math warp that
// was sent the data has released it. Each thread keeps its own position in the
// ring, and the parity of its phase.
//
// Where threads read what TMA writes, a proxy fence comes before the refill.
//
// The MMA role arrives with `tcgen05.commit`, once its MMAs have ended. In a
// pair, the first CTA does that for both. The second only tells the first when
// its own half of a slot is full.
//
//===----------------------------------------------------------------------===//

#include "Machine/TensorMemory.h"
#include "TileToNVVM/Copy/Loads.h"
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
  /// The commit's, and those of the loads.
  int64_t arrivals = 1;
};

class ChannelLowering {
public:
  ChannelLowering(CreateChannelOp channel, WarpGroupsOp roles)
      : channel(channel), roles(roles), b(channel.getLoc(), roles),
        isPaired(getKernel(b).isPaired()) {}

  void run();

private:
  void placeProxyFences(ArrayRef<Operation *> takes);
  void allocate(int64_t fillArrivals);
  Int takeSlot(const Barriers &barriers, bool previousPhase);
  void replaceTiles(ValueRange tiles, Int slot);
  Int mayLoadEarly(AcquireOp acquire);
  void lowerEarlyAcquire(AcquireOp acquire);
  void skipEarlyLoads(AcquireOp acquire);
  void lowerAcquire(AcquireOp acquire);
  void lowerWait(WaitOp wait);
  void commit(const Fill &fill, Value barrier);
  void release(Value barrier);
  void prepareMmas(Value barrier);
  void drain();

  CreateChannelOp channel;
  WarpGroupsOp roles;
  ImplicitLocOpBuilder b;
  bool isPaired;
  bool isFilledByMmas = false, isReadByMmas = false;
  /// The CTAs that must release a slot before it is filled again.
  int64_t readers = 1;
  /// The positions in a slot of the tiles that TMA writes and threads read.
  llvm::SmallSet<unsigned, 4> fencedTiles;
  bool consumersFence = false;
  Barriers full, empty;
  SmallVector<Value> buffers;
  /// Variables of each thread.
  Value position, parity;
  /// How many of the next slots have their constant tiles; null if none does.
  Value earlySlots;
};
} // namespace

Fill::Fill(AcquireOp acquire) {
  for (Operation *user : acquire.getSlot().getUsers()) {
    if (auto scales = dyn_cast<AsyncLoadScalesOp>(user))
      arrivals += countArrivals(scales);
    auto load = dyn_cast<AsyncLoadOp>(user);
    if (!load)
      continue;
    arrivals += countArrivals(load);
    if (hasTma(load)) {
      bulkBytes += load.getTile().getType().getBytes();
      isMulticast |= load.getMulticast() > 1;
    }
  }
}

/// In bytes, or in columns of tensor memory.
static int64_t getSlotPitch(TileType tile) {
  return tile.isAccumulator() ? tile.getShape()[1]
                              : llvm::alignTo(tile.getBytes(), 16);
}

static Region *getRole(Operation *op) {
  while (!isa<WarpGroupsOp>(op->getParentOp()))
    op = op->getParentOp();
  return op->getParentRegion();
}

static bool isFilledByTma(Value tile) {
  return llvm::any_of(tile.getUsers(), [](Operation *user) {
    auto scales = dyn_cast<AsyncLoadScalesOp>(user);
    return scales ? mayUseTma(scales) : isa<AsyncLoadOp>(user) && hasTma(user);
  });
}

/// WGMMA and tcgen05 read through the async proxy, as TMA writes. Threads load
/// all else, and a WGMMA's sparse metadata too.
static bool isReadByThreads(Value tile) {
  return llvm::any_of(tile.getUsers(), [&](Operation *user) {
    if (auto slice = dyn_cast<SliceOp>(user))
      return isReadByThreads(slice);
    if (isa<AsyncMmaOp>(user))
      return cast<TileType>(tile.getType()).getSparse();
    return !isa<AccumulateOp>(user);
  });
}

/// Whether threads read the values of an operand, and not just its metadata.
static bool feedsWarpMmas(Value tile) {
  return llvm::any_of(tile.getUsers(), [](Operation *user) {
    auto slice = dyn_cast<SliceOp>(user);
    return slice ? feedsWarpMmas(slice) : isa<MmaOp, BlockMmaOp>(user);
  });
}

/// A release does not wait for the warp's loads, and TMA's next write is not
/// ordered behind them unless a proxy fence lies in between. The fence costs a
/// consumer up to 8% of its time and a producer almost none, but a producer's
/// covers only its own CTA. So consumers fence operands, which another CTA may
/// multicast, and producers fence scales and metadata.
void ChannelLowering::placeProxyFences(ArrayRef<Operation *> takes) {
  llvm::SmallSet<unsigned, 4> tmaTiles;
  for (Operation *take :
       llvm::make_filter_range(takes, llvm::IsaPred<AcquireOp>))
    for (OpResult tile : cast<AcquireOp>(take).getTiles())
      if (isFilledByTma(tile))
        tmaTiles.insert(tile.getResultNumber());
  for (Operation *take : llvm::make_filter_range(takes, llvm::IsaPred<WaitOp>))
    for (OpResult tile : cast<WaitOp>(take).getTiles())
      if (tmaTiles.contains(tile.getResultNumber()) && isReadByThreads(tile)) {
        fencedTiles.insert(tile.getResultNumber());
        consumersFence |= feedsWarpMmas(tile);
      }
}

void ChannelLowering::allocate(int64_t fillArrivals) {
  int64_t stages = channel.getStages();
  for (TileType tile : channel.getType().getTiles()) {
    int64_t size = stages * getSlotPitch(tile);
    if (tile.isAccumulator())
      buffers.push_back(TensorAllocOp::create(b, size));
    else
      buffers.push_back(AllocOp::create(b, size,
                                        tile.isOperand()      ? kSwizzlePeriod
                                        : tile.isScaleWords() ? 128
                                                              : 16));
  }

  Int fills(b, fillArrivals);
  if (isPaired && isReadByMmas)
    fills = fills + (getClusterRank(b, 2) ^ 1);
  full = Barriers(roles, stages, fills);
  int64_t releases = isReadByMmas ? readers : readers * roles.getMathWarps();
  empty = Barriers(roles, stages, Int(b, releases));

  b.setInsertionPoint(roles);
  position = declareCounter(b);
  parity = declareCounter(b);
}

/// Waits for the next slot's barrier. A new barrier counts as having completed
/// the phase before the first, so the producers do not wait in their first
/// phase.
Int ChannelLowering::takeSlot(const Barriers &barriers, bool previousPhase) {
  Int slot = loadInt(b, position);
  Int phase = loadInt(b, parity);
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

  Int isLast = slot == channel.getStages() - 1;
  Int next = slot + 1;
  LLVM::StoreOp::create(b, isLast.select(Int(b, 0), next), position);
  LLVM::StoreOp::create(b, phase ^ isLast.resize(32), parity);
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
  // TMA is driven by one thread, and all else by a warp.
  if (fill.bulkBytes != 0)
    return arriveExpecting(b, barrier, fill.bulkBytes);
  syncWarp(b);
  emitIf(b, getLaneId(b) == 0, [&] { arrive(b, barrier); });
}

void ChannelLowering::release(Value barrier) {
  if (isReadByMmas)
    return emitInLeader(
        b, [&] { arriveAfterMmas(b, barrier, isPaired ? 2 : readers); });
  if (isFilledByMmas)
    fenceBeforeArriving(b);
  if (consumersFence)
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
  if (llvm::any_of(channel.getType().getTiles(),
                   [](TileType tile) { return tile.isScaleWords(); }))
    fenceAsyncProxy(b);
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
    Int slot = loadInt(b, earlySlots);
    LLVM::StoreOp::create(b, slot + 1, earlySlots);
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
  Int ahead = loadInt(b, earlySlots);
  LLVM::StoreOp::create(b, ahead.max(1) - 1, earlySlots);
  for (Operation *user : llvm::to_vector(acquire.getSlot().getUsers())) {
    if (auto load = dyn_cast<AsyncLoadOp>(user); load && load.getConstant()) {
      b.setInsertionPoint(load);
      emitIf(b, ahead == 0,
             [&] { load->moveBefore(b.getBlock(), b.getInsertionPoint()); });
    }
  }
}

void ChannelLowering::lowerAcquire(AcquireOp acquire) {
  if (getRole(acquire) == &roles.getEarly())
    return lowerEarlyAcquire(acquire);
  if (earlySlots && getRole(acquire) == &roles.getOperandsRegion())
    skipEarlyLoads(acquire);
  Fill fill(acquire);
  b.setInsertionPoint(acquire);
  Int slot = takeSlot(empty, /*previousPhase=*/true);
  if (!consumersFence && llvm::any_of(acquire.getTiles(), [&](OpResult tile) {
        return !tile.use_empty() &&
               fencedTiles.contains(tile.getResultNumber());
      }))
    fenceAsyncProxy(b);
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
  b.setInsertionPointToEnd(&roles.getOperandsRegion().front());
  Int zero(b, 0), stages(b, channel.getStages()), one(b, 1);
  emitFor(b, zero, stages, one,
          [&](Int) { takeSlot(empty, /*previousPhase=*/true); });
}

void ChannelLowering::run() {
  auto users = llvm::to_vector(channel->getUsers());
  // A role may acquire slots in several places.
  DenseMap<Region *, int64_t> arrivals;
  for (Operation *user : users) {
    if (auto acquire = dyn_cast<AcquireOp>(user)) {
      Fill fill(acquire);
      arrivals[getRole(user)] = fill.arrivals;
      if (fill.isMulticast)
        readers = getKernel(b).getClusterSize();
      isFilledByMmas |= getRole(user) == &roles.getMma();
    } else {
      isReadByMmas |= getRole(user) == &roles.getMma();
    }
  }
  if (isPaired && isFilledByMmas)
    readers = 2;

  placeProxyFences(users);
  bool isFilledEarly = arrivals.erase(&roles.getEarly());
  allocate(llvm::sum_of(llvm::make_second_range(arrivals)));
  if (isFilledEarly)
    earlySlots = declareCounter(b);
  for (Operation *user : users) {
    if (auto acquire = dyn_cast<AcquireOp>(user))
      lowerAcquire(acquire);
    else
      lowerWait(cast<WaitOp>(user));
  }
  if (!isFilledByMmas && (readers > 1 || isReadByMmas))
    drain();
  channel.erase();
}

/// Whether `take` is an acquire or a wait whose slot goes to the matching ops.
static bool followsProtocol(Operation *take) {
  if (getRole(take) == &take->getParentOfType<WarpGroupsOp>().getEarly())
    return isa<AcquireOp>(take) && llvm::all_of(take->getResult(0).getUsers(),
                                                llvm::IsaPred<AsyncLoadOp>);
  if (auto acquire = dyn_cast<AcquireOp>(take))
    return llvm::all_of(
        acquire.getSlot().getUsers(),
        llvm::IsaPred<AsyncLoadOp, AsyncLoadScalesOp, CommitOp>);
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
