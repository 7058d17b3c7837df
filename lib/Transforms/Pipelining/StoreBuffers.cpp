//===- StoreBuffers.cpp - Stores that overlap with other work -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// All CTAs end their tiles at about the same time. If they stored at once,
// memory would be swamped for microseconds, and the next loads would wait. So
// with `hold_stores`, the last store of each buffer stays there, and leaves
// bit by bit during the next tile's main loop. An epilogue that reads a matrix
// needs the buffers for that instead; doing both measures no faster.
//
//===----------------------------------------------------------------------===//

#include "Pipelining/StoreBuffers.h"

#include "Pipelining/BufferedReads.h"
#include "fp8gemm/Schedule/Resources.h"

using namespace mlir;
using namespace mlir::fp8gemm;

static SmallVector<Value> allocateRing(RoleOp role, int64_t size) {
  ImplicitLocOpBuilder b(role.getLoc(), role->getParentOp());
  SmallVector<Value> ring;
  for (int64_t i = 0; i < size; ++i)
    ring.push_back(
        AllocOp::create(b, role.getWarps() * kWarpStoreBytes, kSwizzlePeriod));
  return ring;
}

static SmallVector<AsyncStoreOp>
startStores(ArrayRef<StoreOp> stores, ArrayRef<Value> ring, bool evictFirst) {
  SmallVector<AsyncStoreOp> starts;
  for (StoreOp store : stores) {
    ImplicitLocOpBuilder b(store.getLoc(), store);
    starts.push_back(AsyncStoreOp::create(
        b, store.getValue(), store.getDestination(), store.getRow(),
        store.getColumn(), ring[starts.size() % ring.size()], /*queue=*/Value(),
        store.getAdd(), evictFirst));
    store.erase();
  }
  return starts;
}

static bool isDeferred(AsyncStoreOp store) {
  return store.getQueue() != nullptr;
}

/// Asking whether a copy is due slows a step, so a long loop does not ask in
/// each. A short one must, or the warps would copy all at once.
static int64_t choosePeriod(ForEachTileOp tiles, int64_t copies,
                            const Schedule &schedule) {
  int64_t unroll = schedule.unroll;
  constexpr int64_t kShortSteps = 16;
  int64_t steps =
      getConstantIntValue(tiles.getK()).value_or(0) / schedule.tileK;
  int64_t period =
      std::clamp<int64_t>((steps - kShortSteps) / copies, 1, unroll);
  while (unroll % period != 0)
    --period;
  return period;
}

/// Defers the widest of `stores`, so that one instruction can start any of
/// them.
static void defer(ArrayRef<AsyncStoreOp> stores, Value queue) {
  auto getWidth = [](AsyncStoreOp store) {
    return store.getValue().getType().getDimSize(1);
  };
  AsyncStoreOp widest = *llvm::max_element(
      stores, [&](auto x, auto y) { return getWidth(x) < getWidth(y); });
  for (AsyncStoreOp store : stores)
    if (store.isLike(widest))
      store.getQueueMutable().assign(queue);
}

/// Gives each step of `mainLoop` a turn to start some of a tile's `copies`.
/// Returns the steps that each turn covers.
template <typename OpTy>
static int64_t addTurns(scf::ForOp mainLoop, Value queue, int64_t copies,
                        const Schedule &schedule) {
  ImplicitLocOpBuilder b(mainLoop.getLoc(), mainLoop);
  Value begin = mainLoop.getLowerBound();
  Value kTotal = Int(b, mainLoop.getUpperBound()) - begin;
  int64_t period = choosePeriod(cast<ForEachTileOp>(mainLoop->getParentOp()),
                                copies, schedule);
  b.setInsertionPointToStart(mainLoop.getBody());
  Int done =
      Int(b, mainLoop.getInductionVar()) - begin + period * schedule.tileK;
  OpTy::create(b, queue, done, kTotal);
  return period;
}

/// Whether a tile loads before its first store, and so with an empty ring.
static bool comesFirst(ArrayRef<LoadInputsOp> loads,
                       ArrayRef<AsyncStoreOp> stores) {
  return !loads.empty() && loads.front()->isBeforeInBlock(stores.front());
}

/// Makes each store and load wait for the last store that used its buffers.
static void awaitBuffers(ForEachTileOp tiles, ArrayRef<AsyncStoreOp> stores,
                         ArrayRef<LoadInputsOp> loads, int64_t ring) {
  const auto *deferred = llvm::find_if(stores, isDeferred);
  bool defers = deferred != stores.end();
  ImplicitLocOpBuilder b(tiles.getLoc(), tiles);
  auto awaitAll = [&] {
    if (defers)
      FlushStoresOp::create(b, AsyncStoreOp(*deferred).getQueue(),
                            /*kDone=*/Value(), /*kTotal=*/Value());
    AwaitStoresOp::create(b, /*younger=*/0);
  };

  for (LoadInputsOp load : loads) {
    b.setInsertionPoint(load);
    AwaitStoresOp::create(b, /*younger=*/0);
  }
  int64_t count = llvm::size(stores);
  for (int64_t i = comesFirst(loads, stores) ? ring : 0; i < count; ++i) {
    b.setInsertionPoint(stores[i]);
    if (i >= ring) {
      AwaitStoresOp::create(
          b,
          ring - 1 - llvm::count_if(stores.slice(i - ring, ring), isDeferred));
    } else if (!defers) {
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

/// The tile's only loop, if it comes before `op`.
static scf::ForOp findMainLoop(ForEachTileOp tiles, Operation *op) {
  auto loops = tiles.getBody()->getOps<scf::ForOp>();
  return llvm::hasSingleElement(loops) && (*loops.begin())->isBeforeInBlock(op)
             ? *loops.begin()
             : nullptr;
}

static bool shouldBufferReads(ForEachTileOp tiles, PlanAttr plan) {
  DenseSet<Value> matrices;
  for (ReadOp read : tiles.getBody()->getOps<ReadOp>())
    matrices.insert(read.getSource());
  return !matrices.empty() && plan.count(allocations::kInputs) != 0 &&
         matrices.size() <= kMaxBufferedMatrices;
}

int64_t fp8gemm::bufferStores(ForEachTileOp tiles, const Schedule &schedule,
                              PlanAttr plan) {
  auto stores = llvm::to_vector(tiles.getBody()->getOps<StoreOp>());
  int64_t size =
      std::min<int64_t>(plan.count(allocations::kStores), llvm::size(stores));
  if (size == 0)
    return 1;
  scf::ForOp mainLoop = findMainLoop(tiles, stores.front());
  SmallVector<Value> ring =
      allocateRing(tiles->getParentOfType<RoleOp>(), size);
  SmallVector<AsyncStoreOp> starts =
      startStores(stores, ring, schedule.evictResult);
  ImplicitLocOpBuilder b(tiles.getLoc(), tiles);
  SmallVector<LoadInputsOp> loads;
  if (!(mainLoop && hoistSmallReads(tiles, mainLoop)) &&
      shouldBufferReads(tiles, plan))
    loads = bufferReads(tiles, ring, QueueOp::create(b));

  int64_t period = 1;
  if (mainLoop && loads.empty() && schedule.holdStores) {
    Value queue = QueueOp::create(b);
    defer(ArrayRef(starts).take_back(size), queue);
    period = addTurns<FlushStoresOp>(
        mainLoop, queue, llvm::count_if(starts, isDeferred), schedule);
  }
  // With a K split, most warps end before the epilogue.
  if (mainLoop && schedule.splitK == 1 && comesFirst(loads, starts) &&
      mainLoop->isBeforeInBlock(loads.front())) {
    locateReadsBefore(loads.front(), mainLoop);
    period = addTurns<LoadInputsOp>(mainLoop, loads.front().getQueue(), size,
                                    schedule);
  }
  awaitBuffers(tiles, starts, loads, size);
  return period;
}

template <typename OpTy>
static void keepEvery(Block &block, int64_t period) {
  int64_t step = 0;
  for (OpTy turn : llvm::to_vector(block.getOps<OpTy>())) {
    if (!turn.getKDone())
      continue;
    if (step++ % period != 0) {
      turn.erase();
      continue;
    }
    // A warp that waits for its MMA has time to spare.
    auto await = std::find_if(turn->getIterator(), block.end(),
                              llvm::IsaPred<AwaitMmaOp>);
    if (await != block.end())
      turn->moveBefore(&*await);
  }
}

void fp8gemm::placeTurns(Block &block, int64_t period) {
  keepEvery<FlushStoresOp>(block, period);
  keepEvery<LoadInputsOp>(block, period);
}
