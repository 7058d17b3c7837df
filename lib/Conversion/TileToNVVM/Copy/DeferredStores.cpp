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

#include "TileToNVVM/Copy/StagedStore.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
class DeferredStores {
public:
  DeferredStores(WarpGroupsOp roles, ArrayRef<AsyncStoreOp> stores);

  void lower(FlushStoresOp flush);

private:
  void remember(Value index);
  Value recall(Value index);
  Value recallView(Value view);
  void flushOne(Int number, void (StagedStore::*send)());

  ArrayRef<AsyncStoreOp> stores;
  int64_t warps;
  ImplicitLocOpBuilder b;
  /// Variables: the stores that are deferred, those of them that the main loop
  /// may start, and those that have been started.
  Value deferred, spread, started;
  /// The variable for each index that a store depends on.
  DenseMap<Value, Value> variables;
  /// Whether TMA could take any store at all.
  bool isEverSpread = false;
};
} // namespace

static bool isView(Operation *op) {
  return isa_and_present<GroupOp, ClipOp, TransposeOp>(op);
}

DeferredStores::DeferredStores(WarpGroupsOp roles,
                               ArrayRef<AsyncStoreOp> stores)
    : stores(stores), warps(roles.getMathWarps()), b(roles.getLoc(), roles) {
  b.setInsertionPointToStart(&roles.getMath().front());
  for (Value *counter : {&deferred, &spread, &started})
    *counter = declareCounter(b);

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
  LLVM::StoreOp::create(b, count, deferred);
  LLVM::StoreOp::create(b, fitsBulk.select(count, zero), spread);
  LLVM::StoreOp::create(b, zero, started);
}

void DeferredStores::remember(Value index) {
  Value &variable = variables[index];
  if (variable)
    return;
  variable = declareVariable(b, index.getType());
  LLVM::StoreOp::create(b, index, variable);
}

Value DeferredStores::recall(Value index) {
  return loadInt(b, variables.at(index));
}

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
  LLVM::StoreOp::create(b, number + 1, started);
}

void DeferredStores::lower(FlushStoresOp flush) {
  b.setInsertionPoint(flush);
  if (!flush.getKDone()) {
    Int begin = loadInt(b, started), end = loadInt(b, deferred);
    emitFor(b, begin, end, Int(b, 1),
            [&](Int number) { flushOne(number, &StagedStore::send); });
  } else if (isEverSpread) {
    // The warps take turns. The last leaves the rest of the tile for its copy.
    Int interval =
        Int(b, flush.getKTotal()) / 4 * 3 / (warps * llvm::size(stores));
    Int number = loadInt(b, started);
    Int turn = number * warps + getWarpId(b);
    Int isDue = turn * interval < flush.getKDone();
    emitIf(b, isDue & (number < loadInt(b, spread)),
           [&] { flushOne(number, &StagedStore::sendInBulk); });
  }
  flush.erase();
}

/// The flushes may be anywhere in the role, so all that they need of a store,
/// beside its indices, must exist before the role does.
static LogicalResult checkDeferred(ArrayRef<AsyncStoreOp> stores,
                                   WarpGroupsOp roles) {
  auto isOutside = [&](Value value) {
    return value.getParentRegion()->isProperAncestor(&roles.getMath());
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

LogicalResult fp8gemm::lowerDeferredStores(KernelOp kernel) {
  SmallVector<AsyncStoreOp> stores;
  SmallVector<FlushStoresOp> flushes;
  auto roles = kernel.getOps<WarpGroupsOp>();
  WalkResult result = kernel.walk([&](Operation *op) -> WalkResult {
    auto store = dyn_cast<AsyncStoreOp>(op);
    if (store && store.getDefer())
      stores.push_back(store);
    else if (auto flush = dyn_cast<FlushStoresOp>(op))
      flushes.push_back(flush);
    else
      return WalkResult::advance();
    return checkInMathRole(op, kernel);
  });
  if (result.wasInterrupted())
    return failure();
  if (stores.empty()) {
    llvm::for_each(flushes, [](FlushStoresOp flush) { flush.erase(); });
    return success();
  }
  if (failed(checkDeferred(stores, *roles.begin())))
    return failure();
  DeferredStores deferred(*roles.begin(), stores);
  for (FlushStoresOp flush : flushes)
    deferred.lower(flush);
  return success();
}
