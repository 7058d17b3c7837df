//===- DeferredStores.cpp - Stores that wait for the next tile ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each warp remembers where its deferred stores go, and how many it has
// started. The main loop gets only TMA's instruction. A warp with a store that
// needs more, as at a group's end, starts them all after the loop.
//
//===----------------------------------------------------------------------===//

#include "Machine/Variables.h"
#include "TileToNVVM/Copy/StagedStore.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
class DeferredStores {
public:
  DeferredStores(RoleOp role, ArrayRef<AsyncStoreOp> stores);

  void lower(FlushStoresOp flush);

private:
  void remember(Value index);
  Value recall(Value index);
  Value recallView(Value view);
  void flushOne(Int number, void (StagedStore::*send)());

  ArrayRef<AsyncStoreOp> stores;
  int64_t warps;
  ImplicitLocOpBuilder b;
  /// The stores that are deferred, those of them that the main loop
  /// may start, and those that have been started.
  Variable deferred, spread, started;
  /// The variable for each index that a store depends on.
  DenseMap<Value, Variable> variables;
  /// Whether TMA could take any store at all.
  bool isEverSpread = false;
};
} // namespace

static bool isView(Operation *op) {
  return isa_and_present<GroupOp, ClipOp, TransposeOp>(op);
}

DeferredStores::DeferredStores(RoleOp role, ArrayRef<AsyncStoreOp> stores)
    : stores(stores), warps(role.getWarps()), b(role.getLoc(), role),
      deferred(b), spread(b), started(b) {
  b.setInsertionPointAfter(stores.back());
  fenceAsyncProxy(b);
  syncWarp(b);
  Int fitsBulk(b, 1, b.getI1Type());
  for (AsyncStoreOp store : stores) {
    remember(store.getRow());
    remember(store.getColumn());
    fitsBulk = fitsBulk & StagedStore(b, store).fitsBulk();
  }
  for (Operation *view =
           AsyncStoreOp(stores.back()).getDestination().getDefiningOp();
       isView(view); view = view->getOperand(0).getDefiningOp())
    for (Value index : view->getOperands().drop_front())
      remember(index);

  isEverSpread = !matchPattern(fitsBulk, m_Zero());
  Int count(b, llvm::size(stores)), zero(b, 0);
  deferred.set(b, count);
  spread.set(b, fitsBulk.select(count, zero));
  started.set(b, zero);
}

void DeferredStores::remember(Value index) {
  Variable &variable = variables[index];
  if (variable)
    return;
  variable = Variable(b, index.getType());
  variable.set(b, index);
}

Value DeferredStores::recall(Value index) { return variables.at(index).get(b); }

Value DeferredStores::recallView(Value view) {
  Operation *op = view.getDefiningOp();
  if (!isView(op))
    return view;
  IRMapping mapping;
  mapping.map(op->getOperand(0), recallView(op->getOperand(0)));
  for (Value index : op->getOperands().drop_front())
    mapping.map(index, recall(index));
  return b.clone(*op, mapping)->getResult(0);
}

void DeferredStores::flushOne(Int number, void (StagedStore::*send)()) {
  AsyncStoreOp first = stores.front();
  StagedStore::Place place{recallView(first.getDestination()),
                           recall(first.getRow()), recall(first.getColumn()),
                           first.getBuffer()};
  for (int64_t i = 1; i < llvm::size(stores); ++i) {
    AsyncStoreOp store = stores[i];
    Int isNext = number == i;
    place.row = isNext.select(recall(store.getRow()), place.row);
    place.column = isNext.select(recall(store.getColumn()), place.column);
    place.buffer = isNext.select(store.getBuffer(), place.buffer);
  }
  StagedStore store(b, first, place);
  (store.*send)();
  NVVM::CpAsyncBulkCommitGroupOp::create(b);
  started.set(b, number + 1);
}

void DeferredStores::lower(FlushStoresOp flush) {
  b.setInsertionPoint(flush);
  if (!flush.getKDone()) {
    Int begin = started.get(b), end = deferred.get(b);
    emitFor(b, begin, end, Int(b, 1),
            [&](Int number) { flushOne(number, &StagedStore::send); });
  } else if (isEverSpread) {
    // The warps take turns. The last leaves the rest of the tile for its copy.
    Int interval =
        Int(b, flush.getKTotal()) / 4 * 3 / (warps * llvm::size(stores));
    Int number = started.get(b);
    Int turn = number * warps + getWarpId(b);
    Int isDue = turn * interval < flush.getKDone();
    emitIf(b, isDue & (number < spread.get(b)),
           [&] { flushOne(number, &StagedStore::sendInBulk); });
  }
  flush.erase();
}

/// The flushes may be anywhere in the role, so all that they need of a store,
/// beside its indices, must exist before the role does.
static LogicalResult checkDeferred(ArrayRef<AsyncStoreOp> stores, RoleOp role) {
  auto isOutside = [&](Value value) {
    return value.getParentRegion()->isProperAncestor(&role.getRegion());
  };
  for (AsyncStoreOp store : stores) {
    Value matrix = store.getDestination();
    while (isView(matrix.getDefiningOp()))
      matrix = matrix.getDefiningOp()->getOperand(0);
    if (store->getBlock() != stores.front()->getBlock() ||
        !store.isLike(stores.front()) || !isOutside(matrix) ||
        !isOutside(store.getBuffer()))
      return store.emitOpError(
          "must be like the other deferred stores and in their "
          "block, with a buffer from outside the role");
  }
  return success();
}

/// Replaces each `async.flush_stores` of the queue, and leaves the deferred
/// stores only their buffers to fill.
static LogicalResult lowerDeferredStores(QueueOp queue) {
  auto role = cast<RoleOp>(queue->getParentOp());
  SmallVector<AsyncStoreOp> stores;
  SmallVector<FlushStoresOp> flushes;
  for (Operation *user : queue->getUsers()) {
    if (auto store = dyn_cast<AsyncStoreOp>(user))
      stores.push_back(store);
    else if (auto flush = dyn_cast<FlushStoresOp>(user))
      flushes.push_back(flush);
  }
  if (stores.empty()) {
    llvm::for_each(flushes, [](FlushStoresOp flush) { flush.erase(); });
    return success();
  }
  if (failed(checkDeferred(stores, role)))
    return failure();
  llvm::sort(stores, [](AsyncStoreOp x, AsyncStoreOp y) {
    return x->isBeforeInBlock(y);
  });
  DeferredStores deferred(role, stores);
  for (FlushStoresOp flush : flushes)
    deferred.lower(flush);
  return success();
}

LogicalResult fp8gemm::lowerQueue(QueueOp queue) {
  if (!hasTma(queue) || !isa<RoleOp>(queue->getParentOp()))
    return queue.emitOpError("needs TMA, and must stand directly in a role");
  bool holdsLoads = llvm::any_of(queue->getUsers(),
                                 llvm::IsaPred<LoadInputsOp, BufferedReadOp>);
  if (holdsLoads && llvm::any_of(queue->getUsers(),
                                 llvm::IsaPred<AsyncStoreOp, FlushStoresOp>))
    return queue.emitOpError("holds either loads or stores");
  return holdsLoads ? lowerInputLoads(queue) : lowerDeferredStores(queue);
}
