//===- StartEarly.cpp - Work while the previous kernel ends ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Transforms/Passes.h"
#include "fp8gemm/Transforms/Utils.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_STARTEARLYPASS
#include "fp8gemm/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

/// Puts in front of the role a copy of the first `steps` of `loop` in the CTA's
/// first tile, with nothing but its indices, and leaves `b` at its end.
static IRMapping cloneFirstSteps(ImplicitLocOpBuilder &b, scf::ForOp loop,
                                 int64_t steps) {
  auto tiles = cast<ForEachTileOp>(loop->getParentOp());
  IRMapping mapping;
  auto cloneIndices = [&](Block *block, Operation *end) {
    for (Operation &op : llvm::make_range(block->begin(), end->getIterator()))
      if (isIndexArithmetic(op))
        b.clone(op, mapping);
  };
  b.setInsertionPointToStart(tiles->getBlock());
  cloneIndices(tiles->getBlock(), tiles);
  Block *body = cloneEmptyLoop(b, *tiles, mapping);
  cast<ForEachTileOp>(body->getParentOp()).setFirst(true);
  b.setInsertionPointToStart(body);
  cloneIndices(tiles.getBody(), loop);

  Int begin(b, mapping.lookupOrDefault(loop.getLowerBound()));
  Value end = (begin + Int(b, mapping.lookupOrDefault(loop.getStep())) * steps)
                  .min(mapping.lookupOrDefault(loop.getUpperBound()));
  body = cloneEmptyLoop(b, *loop, mapping);
  cast<scf::ForOp>(body->getParentOp()).setUpperBound(end);
  b.setInsertionPointToStart(body);
  cloneIndices(loop.getBody(), loop.getBody()->getTerminator());
  return mapping;
}

/// Fills the constant tiles of one phase of the channel.
static void loadConstants(scf::ForOp loop, AcquireOp acquire, int64_t stages) {
  ImplicitLocOpBuilder b(loop.getLoc(), loop);
  IRMapping mapping = cloneFirstSteps(b, loop, stages);
  cast<AcquireOp>(b.clone(*acquire, mapping)).setEarly(true);
  for (AsyncLoadOp load : loop.getOps<AsyncLoadOp>())
    if (load.getConstant() && load.getSignal() == acquire.getSlot())
      b.clone(*load, mapping);
}

/// Where one operand is read once, the other is probably in L2 already.
static void prefetch(scf::ForOp loop, int64_t steps) {
  auto loads = llvm::to_vector(loop.getOps<AsyncLoadOp>());
  if (llvm::any_of(loads,
                   [](AsyncLoadOp load) { return load.getEvictFirst(); }))
    llvm::erase_if(loads, [](AsyncLoadOp load) {
      return !load.getEvictFirst() &&
             !load.getTile().getType().isStoredScales();
    });

  ImplicitLocOpBuilder b(loop.getLoc(), loop);
  IRMapping mapping = cloneFirstSteps(b, loop, steps);
  for (AsyncLoadOp load : loads)
    PrefetchOp::create(
        b, mapping.lookupOrDefault(load.getSource()),
        mapping.lookupOrDefault(load.getRow()),
        mapping.lookupOrDefault(load.getK()),
        load.getMetadata() ? mapping.lookupOrDefault(load.getMetadata())
                           : Value(),
        load.getTile().getType(), load.getMulticast(), load.getRankStride());
}

/// The kernel before this one may only have repacked the scales. Then the
/// operands need not wait for it, and the other roles release the next kernel.
static void skipWaitIfSettled(RoleOp role, scf::ForOp loop) {
  auto awaits = role.getOps<AwaitKernelOp>();
  auto tiles = cast<ForEachTileOp>(loop->getParentOp());
  if (tiles.getGroupValues() || !llvm::hasSingleElement(awaits))
    return;
  SetVector<Value> matrices;
  for (AsyncLoadOp load : loop.getOps<AsyncLoadOp>())
    for (Value operand : load->getOperands())
      if (isa<MatrixType>(operand.getType()))
        matrices.insert(operand);
  if (!llvm::all_of(matrices, llvm::IsaPred<BlockArgument>))
    return;
  AwaitKernelOp await = *awaits.begin();
  ImplicitLocOpBuilder b(await.getLoc(), await);
  Int isSettled(b, 1, b.getI1Type());
  for (Value matrix : matrices)
    isSettled = isSettled & Int(b, IsSettledOp::create(b, matrix));
  emitIf(b, isSettled == 0,
         [&] { await->moveBefore(b.getBlock(), b.getInsertionPoint()); });
}

/// The role's loop along K, if it is its only one. Aligned row ids must be
/// checked before any are used.
static scf::ForOp findOperandLoop(RoleOp role) {
  auto tiles = role.getOps<ForEachTileOp>();
  if (!llvm::hasSingleElement(tiles) ||
      (*tiles.begin()).getGrouping() == Grouping::RowIds)
    return nullptr;
  auto loops = (*tiles.begin()).getOps<scf::ForOp>();
  return llvm::hasSingleElement(loops) ? *loops.begin() : nullptr;
}

static LogicalResult startEarly(RoleOp role) {
  scf::ForOp loop = findOperandLoop(role);
  // Dependent launch came with TMA.
  if (!loop || llvm::none_of(loop.getOps<AsyncLoadOp>(), [](AsyncLoadOp load) {
        return load.getMethod() == CopyMethod::Tma;
      }))
    return success();
  FailureOr<Schedule> schedule = getKernelSchedule(role);
  if (failed(schedule))
    return failure();

  for (AsyncLoadOp load : loop.getOps<AsyncLoadOp>()) {
    auto acquire = load.getSignal().getDefiningOp<AcquireOp>();
    auto channel = acquire
                       ? acquire.getChannel().getDefiningOp<CreateChannelOp>()
                       : nullptr;
    if (load.getConstant() && channel && acquire->getParentOp() == loop) {
      loadConstants(loop, acquire, channel.getStages());
      return success();
    }
  }
  if (schedule->prefetch > 0)
    prefetch(loop, schedule->prefetch);
  skipWaitIfSettled(role, loop);
  return success();
}

namespace {
struct StartEarly : fp8gemm::impl::StartEarlyPassBase<StartEarly> {
  void runOnOperation() override {
    if (failed(rewriteEach<RoleOp>(getOperation(), startEarly)))
      signalPassFailure();
  }
};
} // namespace
