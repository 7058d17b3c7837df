//===- Pipeline.cpp - Overlap copies, MMAs, promotion and stores ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The main loop of a math group ends up as follows, where a prime marks the
// next fragment or, in an unrolled loop, the next K tile:
//
//   without overlap:  scales  mma  await  release  promote
//   with overlap:     mma  scales  mma'  await  release  promote  scales' ...
//
// Starting an MMA holds the warp up, so scales that were loaded after it would
// arrive late unless another MMA follows.
//
// No MMA is in flight across the loop's back edge, because ptxas would then
// serialize all of them.
//
//===----------------------------------------------------------------------===//

#include "Pipelining/StoreBuffers.h"
#include "fp8gemm/Schedule/Resources.h"
#include "fp8gemm/Transforms/Passes.h"
#include "fp8gemm/Transforms/Utils.h"
#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/Dialect/SCF/Utils/Utils.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_PIPELINEPASS
#include "fp8gemm/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

/// Loads the MMA's scales after its start or before, and waits for it after
/// both.
static AwaitMmaOp makeAsynchronous(MmaOp mma, bool startsFirst) {
  Operation *firstUse = mma->getNextNode();
  while (
      isa_and_present<BroadcastOp, arith::ConstantOp, arith::AddIOp>(firstUse))
    firstUse = firstUse->getNextNode();
  if (!firstUse)
    firstUse = mma;

  ImplicitLocOpBuilder b(mma.getLoc(), startsFirst ? mma : firstUse);
  Value pending = AsyncMmaOp::create(
      b, b.getType<PendingType>(mma.getType()), mma.getA(), mma.getB(),
      mma.getAccumulator(), /*earlier=*/Value(), mma.getMma());
  b.setInsertionPoint(firstUse);
  auto await = AwaitMmaOp::create(b, pending, /*younger=*/0);
  mma.replaceAllUsesWith(await.getResult());
  mma.erase();
  return await;
}

/// Moves `start` in front of `await`, with the ops that it needs, unless it
/// needs what is awaited.
static void startEarlier(AsyncMmaOp start, AwaitMmaOp await) {
  // The tensor cores keep the order of MMAs that add to the same accumulator.
  if (start.getAccumulator() == await.getResult() && await->hasOneUse()) {
    start.getAccumulatorMutable().clear();
    start.getEarlierMutable().assign(await.getPending());
  }
  BackwardSliceOptions options([&](Operation *op) {
    return op->getBlock() == await->getBlock() && !op->isBeforeInBlock(await);
  });
  options.inclusive = true;
  options.omitBlockArguments = true;
  SetVector<Operation *> needed;
  if (failed(getBackwardSlice(start.getOperation(), &needed, options)) ||
      needed.contains(await))
    return;
  for (Operation *op : needed)
    op->moveBefore(await);
  await.setYounger(1);
}

/// Makes `start` overwrite a partial sum, if that has been promoted by then.
static void reuseRegisters(AsyncMmaOp start, Value partial) {
  auto isEarlier = [&](Operation *user) {
    return user->getBlock() == start->getBlock() &&
           user->isBeforeInBlock(start);
  };
  if (start.getAccumulator() || start.getEarlier() ||
      partial.getType() != start.getType().getValue() || !partial.hasOneUse() ||
      !isEarlier(*partial.user_begin()))
    return;
  start.getAccumulatorMutable().assign(partial);
  start.setOverwrite(true);
}

static void pipelineMmas(Block &block, bool overlap) {
  SmallVector<AwaitMmaOp> awaits;
  for (MmaOp mma : llvm::to_vector(block.getOps<MmaOp>()))
    if (mma.getMma().isAwaited())
      awaits.push_back(makeAsynchronous(mma, /*startsFirst=*/overlap));
  for (size_t i = 1; overlap && i < awaits.size(); ++i)
    startEarlier(awaits[i].getPending().getDefiningOp<AsyncMmaOp>(),
                 awaits[i - 1]);

  // Left to choose, ptxas gives each MMA registers of its own, starts it before
  // the last promotion has ended, and spills.
  size_t inFlight = overlap ? 2 : 1;
  for (size_t i = inFlight; i < awaits.size(); ++i)
    reuseRegisters(awaits[i].getPending().getDefiningOp<AsyncMmaOp>(),
                   awaits[i - inFlight]);
}

/// The last op of the wait's block after which the slot may be overwritten.
static Operation *findLastReader(WaitOp wait) {
  Operation *last = wait;
  SmallVector<Value> views = llvm::to_vector_of<Value>(wait.getTiles());
  while (!views.empty()) {
    Value view = views.pop_back_val();
    for (Operation *user : view.getUsers()) {
      // An MMA reads until it is awaited.
      if (auto next = dyn_cast<AsyncMmaOp>(user);
          next && next.getEarlier() == view)
        continue;
      if (isa<SliceOp, AsyncMmaOp>(user))
        views.push_back(user->getResult(0));
      Operation *reader = wait->getBlock()->findAncestorOpInBlock(*user);
      if (reader && last->isBeforeInBlock(reader))
        last = reader;
    }
  }
  return last;
}

/// A load from shared memory can wait behind the epilogue's loads from global
/// memory, while a release overtakes both and a copy refills the slot. So a
/// tile's own slot is kept until the stores, which need the values.
static bool isReadInEpilogue(WaitOp wait) {
  return isa<ForEachTileOp>(wait->getParentOp()) &&
         llvm::any_of(wait.getTiles().getTypes(), [](Type tile) {
           return cast<TileType>(tile).isFloatScales();
         });
}

static void releaseEarly(ReleaseOp release) {
  auto wait = release.getSlot().getDefiningOp<WaitOp>();
  if (!wait || wait->getBlock() != release->getBlock() ||
      isReadInEpilogue(wait))
    return;
  if (Operation *last = findLastReader(wait);
      !last->hasTrait<OpTrait::IsTerminator>())
    release->moveAfter(last);
}

static LogicalResult pipeline(RoleOp role) {
  // Only a role that multiplies or stores has work of its own to overlap.
  if (!holds(role, llvm::IsaPred<MmaOp, BlockMmaOp, StoreOp>))
    return rewriteEach<ReleaseOp>(role, releaseEarly);
  FailureOr<Schedule> schedule = getKernelSchedule(role);
  if (failed(schedule))
    return failure();
  FailureOr<PlanAttr> plan = getKernelPlan(role);
  if (failed(plan))
    return failure();
  Block &math = *role.getBody();
  WalkResult stores = math.walk([&](StoreOp store) -> WalkResult {
    RankedTensorType type = store.getValue().getType();
    if (plan->count(allocations::kStores) == 0 ||
        getBoxWidths(type.getDimSize(1), getByteWidth(type.getElementType())) ==
            SmallVector<int64_t>{type.getDimSize(1)})
      return WalkResult::advance();
    return store.emitOpError("needs fp8gemm-split-fragments to run first");
  });
  if (stores.wasInterrupted())
    return failure();

  int64_t turnPeriod = 1;
  for (ForEachTileOp tiles : math.getOps<ForEachTileOp>())
    turnPeriod = bufferStores(tiles, *schedule, *plan);

  SmallVector<scf::ForOp> loops;
  math.walk([&](scf::ForOp loop) { loops.push_back(loop); });
  for (scf::ForOp loop : loops)
    if (schedule->unroll > 1 &&
        failed(loopUnrollByFactor(loop, schedule->unroll)))
      return loop.emitOpError("cannot be unrolled");

  math.walk([&](Block *block) { pipelineMmas(*block, schedule->overlap); });
  math.walk([&](Block *block) { placeTurns(*block, turnPeriod); });
  return rewriteEach<ReleaseOp>(role, releaseEarly);
}

namespace {
struct Pipeline : fp8gemm::impl::PipelinePassBase<Pipeline> {
  void runOnOperation() override {
    if (failed(rewriteEach<RoleOp>(getOperation(), pipeline)))
      signalPassFailure();
  }
};
} // namespace
