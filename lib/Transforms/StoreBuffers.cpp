//===- StoreBuffers.cpp - Stores that overlap with other work -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// All CTAs end their tiles at about the same time. If they stored at once,
// memory would be swamped for microseconds, and the next loads would wait. So
// with `hold_stores`, the last lap of the ring stays in its buffers, and leaves
// bit by bit during the next tile's main loop.
//
//===----------------------------------------------------------------------===//

#include "StoreBuffers.h"

#include "fp8gemm/Transforms/Utils.h"

using namespace mlir;
using namespace mlir::fp8gemm;

static SmallVector<StartStoreOp> startStores(ArrayRef<StoreOp> stores,
                                             int64_t ring, bool evictFirst) {
  auto roles = stores.front()->getParentOfType<WarpGroupsOp>();
  ImplicitLocOpBuilder b(roles.getLoc(), roles);
  SmallVector<Value> buffers;
  for (int64_t i = 0; i < ring; ++i)
    buffers.push_back(AllocOp::create(
        b, roles.getMathWarps() * kWarpRows * kSwizzleBytes, kSwizzlePeriod));

  SmallVector<StartStoreOp> starts;
  for (StoreOp store : stores) {
    b.setInsertionPoint(store);
    starts.push_back(StartStoreOp::create(
        b, store.getValue(), store.getDestination(), store.getRow(),
        store.getColumn(), buffers[starts.size() % ring], store.getAdd(),
        /*hold=*/false, evictFirst));
    store.erase();
  }
  return starts;
}

static bool isHeld(StartStoreOp store) { return store.getHold(); }

/// Asking whether a store is due slows a step, so a long loop does not ask in
/// each. A short one must, or the warps would store all at once.
static int64_t choosePeriod(ForEachTileOp tiles, int64_t stores,
                            int64_t unroll) {
  constexpr int64_t kShortSteps = 16;
  int64_t steps =
      getConstantIntValue(tiles.getDepth()).value_or(0) / kTileDepth;
  int64_t period =
      std::clamp<int64_t>((steps - kShortSteps) / stores, 1, unroll);
  while (unroll % period != 0)
    --period;
  return period;
}

/// Holds the widest of `lap`, so that one instruction can start any of them.
/// Gives the steps that each send in the loop covers.
static int64_t hold(ArrayRef<StartStoreOp> lap, scf::ForOp mainLoop,
                    int64_t unroll) {
  auto getWidth = [](StartStoreOp store) {
    return store.getValue().getType().getDimSize(1);
  };
  StartStoreOp widest = *llvm::max_element(
      lap, [&](auto x, auto y) { return getWidth(x) < getWidth(y); });
  for (StartStoreOp store : lap)
    store.setHold(store.isLike(widest));

  ImplicitLocOpBuilder b(mainLoop.getLoc(), mainLoop);
  Value begin = mainLoop.getLowerBound();
  Value depth = Int(b, mainLoop.getUpperBound()) - begin;
  int64_t period = choosePeriod(cast<ForEachTileOp>(mainLoop->getParentOp()),
                                llvm::count_if(lap, isHeld), unroll);
  b.setInsertionPointToStart(mainLoop.getBody());
  Int done = Int(b, mainLoop.getInductionVar()) - begin + period * kTileDepth;
  SendHeldOp::create(b, done, depth);
  return period;
}

/// Makes each store wait for the last one that used its buffer.
static void awaitBuffers(ForEachTileOp tiles, ArrayRef<StartStoreOp> stores,
                         int64_t ring) {
  bool holds = llvm::any_of(stores, isHeld);
  ImplicitLocOpBuilder b(tiles.getLoc(), tiles);
  auto awaitAll = [&] {
    if (holds)
      SendHeldOp::create(b, /*done=*/Value(), /*depth=*/Value());
    AwaitStoresOp::create(b, /*younger=*/0);
  };

  int64_t count = llvm::size(stores);
  for (int64_t i = 0; i < count; ++i) {
    b.setInsertionPoint(stores[i]);
    if (i >= ring) {
      AwaitStoresOp::create(
          b, ring - 1 - llvm::count_if(stores.slice(i - ring, ring), isHeld));
    } else if (!holds) {
      // The ring starts over with each tile, so a buffer's first store follows
      // its last one of the previous tile.
      AwaitStoresOp::create(b, count - 1 - (count - 1 - i) / ring * ring);
    } else if (i == 0) {
      awaitAll();
    }
  }
  // The buffers must outlive the stores.
  b.setInsertionPointAfter(tiles);
  awaitAll();
}

int64_t fp8gemm::bufferStores(ForEachTileOp tiles, const Schedule &schedule) {
  auto stores = llvm::to_vector(tiles.getBody()->getOps<StoreOp>());
  int64_t ring = std::min<int64_t>(schedule.storeBuffers, llvm::size(stores));
  int64_t period = 1;
  if (ring == 0)
    return period;
  SmallVector<StartStoreOp> starts =
      startStores(stores, ring, schedule.evictResult);
  auto loops = tiles.getBody()->getOps<scf::ForOp>();
  if (schedule.holdStores && llvm::hasSingleElement(loops) &&
      (*loops.begin())->isBeforeInBlock(starts.front()))
    period =
        hold(ArrayRef(starts).take_back(ring), *loops.begin(), schedule.unroll);
  awaitBuffers(tiles, starts, ring);
  return period;
}

void fp8gemm::placeSends(Block &block, int64_t period) {
  int64_t step = 0;
  for (SendHeldOp send : llvm::to_vector(block.getOps<SendHeldOp>())) {
    if (!send.getDone())
      continue;
    if (step++ % period != 0) {
      send.erase();
      continue;
    }
    // A warp that waits for its MMA has time to spare.
    auto await = std::find_if(send->getIterator(), block.end(),
                              llvm::IsaPred<AwaitMmaOp>);
    if (await != block.end())
      send->moveBefore(&*await);
  }
}
