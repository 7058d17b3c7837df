//===- OffloadMmas.cpp - A role for MMAs into tensor memory ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// One thread issues these MMAs, so the math groups keep only promotion and the
// epilogue. A slot of the new channel holds a tile's finished accumulators, or
// one partial sum where the main loop promotes. With two slots or more, the
// MMAs go on while the math groups work.
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Schedule/Plan.h"
#include "fp8gemm/Transforms/Passes.h"
#include "fp8gemm/Transforms/Utils.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_OFFLOADMMASPASS
#include "fp8gemm/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
class Offloader {
public:
  Offloader(WarpSpecializeOp roles, scf::ForOp loop, PlanAttr plan)
      : roles(roles), loop(loop), plan(plan), b(loop.getLoc(), roles) {}

  LogicalResult run();

private:
  LogicalResult collect();
  void createChannel();
  template <typename TakeTy>
  TakeTy takeSlot() {
    return TakeTy::create(b, b.getType<SlotType>(),
                          getTileTypes(channel.getType()), channel);
  }

  void buildMmaRole();
  void buildMainLoop();
  void issue(Operation *mma, Value accumulator, Value keep);
  void readAccumulators();
  void readPartial(Operation *mma);

  WarpSpecializeOp roles;
  scf::ForOp loop;
  PlanAttr plan;
  ImplicitLocOpBuilder b;
  SmallVector<Operation *> mmas;
  /// What leaves the math groups with the MMAs: the operands' slot and slices.
  SetVector<Operation *> feeders;
  /// Whether the accumulators stay in tensor memory for all of the loop.
  bool accumulatesWholeLoop = false;
  Value channel;
  IRMapping mapping;
};
} // namespace

static MmaAttr getInstruction(Operation *mma) {
  return mma->getAttrOfType<MmaAttr>("mma");
}

static bool isMma(Operation *op) {
  return isa<MmaOp, BlockMmaOp>(op) && getInstruction(op).usesTensorMemory();
}

static Value getAccumulator(Operation *mma) {
  return isa<MmaOp>(mma) ? Value(cast<MmaOp>(mma).getAccumulator())
                         : Value(cast<BlockMmaOp>(mma).getAccumulator());
}

/// Whether `op` takes the slot of operands, gives it back or slices its tiles.
static bool feedsMmas(Operation *op) {
  if (auto release = dyn_cast<ReleaseOp>(op))
    op = release.getSlot().getDefiningOp();
  auto wait = dyn_cast_or_null<WaitOp>(op);
  return isa_and_present<SliceOp>(op) ||
         (wait && llvm::any_of(wait.getChannel().getType().getTiles(),
                               [](TileType tile) {
                                 return tile.isOperand() &&
                                        !tile.isStoredScales();
                               }));
}

LogicalResult Offloader::collect() {
  for (Operation &op : *loop.getBody()) {
    if (isMma(&op))
      mmas.push_back(&op);
    else if (feedsMmas(&op))
      feeders.insert(&op);
  }
  accumulatesWholeLoop = static_cast<bool>(getAccumulator(mmas.front()));

  auto isOffloaded = [&](Operation *op) {
    return feeders.contains(op) || llvm::is_contained(mmas, op);
  };
  bool isRegular = !accumulatesWholeLoop || mmas.size() == loop.getNumResults();
  for (Value start :
       accumulatesWholeLoop ? ValueRange(loop.getInitArgs()) : ValueRange())
    isRegular &=
        matchPattern(start, m_AnyZeroFloat()) || matchPattern(start, m_Zero());
  for (Operation *feeder : feeders)
    isRegular &= llvm::all_of(feeder->getUsers(), isOffloaded);
  for (auto [i, mma] : llvm::enumerate(mmas)) {
    auto type = cast<RankedTensorType>(mma->getResultTypes()[0]);
    isRegular = isRegular && mma->hasOneUse() &&
                type == mmas.front()->getResultTypes()[0] &&
                type.getDimSize(0) == kTensorLanes &&
                type.getDimSize(1) % 16 == 0 &&
                (accumulatesWholeLoop
                     ? getAccumulator(mma) == loop.getRegionIterArg(i) &&
                           loop.getYieldedValues()[i] == mma->getResult(0)
                     : !getAccumulator(mma));
  }
  if (!isRegular)
    return loop.emitOpError("needs MMAs of 128 rows that all sum the whole "
                            "loop from zero, or that all start afresh");
  return success();
}

void Offloader::createChannel() {
  auto type = cast<RankedTensorType>(mmas.front()->getResultTypes()[0]);
  SmallVector<TileType> tiles(accumulatesWholeLoop ? mmas.size() : 1,
                              TileType::get(b.getContext(), type.getShape(),
                                            type.getElementType(),
                                            MemorySpace::Tensor, nullptr));
  channel = CreateChannelOp::create(b, b.getType<ChannelType>(tiles),
                                    plan.count(allocations::kAccumulators));
}

void Offloader::issue(Operation *mma, Value accumulator, Value keep) {
  auto accumulate = AccumulateOp::create(
      b, mapping.lookupOrDefault(mma->getOperand(0)),
      mapping.lookupOrDefault(mma->getOperand(1)), accumulator, keep,
      mapping.lookup(loop.getInductionVar()), ValueRange(),
      getInstruction(mma));
  if (auto scaled = dyn_cast<BlockMmaOp>(mma)) {
    accumulate.getKMutable().assign(mapping.lookupOrDefault(scaled.getK()));
    accumulate.getScalesMutable().assign(
        {mapping.lookupOrDefault(scaled.getAScales()),
         mapping.lookupOrDefault(scaled.getBScales())});
    accumulate.setASpan(scaled.getASpan());
    accumulate.setBSpan(scaled.getBSpan());
  }
}

void Offloader::buildMainLoop() {
  AcquireOp whole = accumulatesWholeLoop ? takeSlot<AcquireOp>() : nullptr;
  Block *body = cloneEmptyLoop(b, *loop, mapping);
  if (whole)
    CommitOp::create(b, whole.getSlot());

  b.setInsertionPointToStart(body);
  for (Operation &op : *loop.getBody()) {
    if (isIndexArithmetic(op) || feeders.contains(&op)) {
      b.clone(op, mapping);
    } else if (isMma(&op) && whole) {
      Int isLater = Int(b, body->getArgument(0)) !=
                    mapping.lookupOrDefault(loop.getLowerBound());
      issue(&op, whole.getTiles()[llvm::find(mmas, &op) - mmas.begin()],
            isLater);
    } else if (isMma(&op)) {
      auto partial = takeSlot<AcquireOp>();
      issue(&op, partial.getTiles().front(), Int(b, 0, b.getI1Type()));
      CommitOp::create(b, partial.getSlot());
    }
  }
}

void Offloader::buildMmaRole() {
  b.setInsertionPointToEnd(roles.getBody());
  b.createBlock(&RoleOp::create(b, plan.findRole(roles::kMma)).getRegion());
  AwaitKernelOp::create(b, /*release_next=*/true);
  b.setInsertionPointToStart(cloneEmptyLoop(b, *loop->getParentOp(), mapping));
  for (Operation &op :
       llvm::make_range(loop->getBlock()->begin(), loop->getIterator()))
    if (isIndexArithmetic(op))
      b.clone(op, mapping);
  buildMainLoop();
}

/// The slot is held to the end of the tile, so that the epilogue can read each
/// fragment when it needs it.
void Offloader::readAccumulators() {
  b.setInsertionPoint(loop);
  auto wait = takeSlot<WaitOp>();
  Int zero(b, 0),
      isWritten = Int(b, loop.getLowerBound()) < loop.getUpperBound();
  for (auto [accumulator, tile] :
       llvm::zip_equal(loop.getResults(), wait.getTiles()))
    accumulator.replaceAllUsesWith(ReadAccumulatorOp::create(
        b, accumulator.getType(), tile, zero, zero, isWritten));
  b.setInsertionPointToEnd(loop->getBlock());
  ReleaseOp::create(b, wait.getSlot());
  loop.erase();
}

/// The slot is held until the partial sum has been promoted.
void Offloader::readPartial(Operation *mma) {
  b.setInsertionPoint(mma);
  auto wait = takeSlot<WaitOp>();
  Int zero(b, 0);
  auto read = ReadAccumulatorOp::create(b, mma->getResultTypes()[0],
                                        wait.getTiles().front(), zero, zero,
                                        /*is_written=*/Value());
  mma->replaceAllUsesWith(read);
  mma->erase();

  Operation *last = *read->user_begin();
  if (isa<arith::SIToFPOp>(last) && last->hasOneUse())
    last = *last->user_begin();
  b.setInsertionPointAfter(
      isa<PromoteOp>(last) ? last
                           : loop.getBody()->getTerminator()->getPrevNode());
  ReleaseOp::create(b, wait.getSlot());
}

LogicalResult Offloader::run() {
  if (failed(collect()))
    return failure();
  createChannel();
  buildMmaRole();
  if (accumulatesWholeLoop) {
    readAccumulators();
    return success();
  }
  for (Operation *mma : mmas)
    readPartial(mma);
  for (Operation *feeder : llvm::reverse(feeders))
    feeder->erase();
  return success();
}

static LogicalResult offloadMmas(WarpSpecializeOp roles) {
  SetVector<Operation *> loops;
  roles.walk([&](Operation *op) {
    if (isMma(op))
      loops.insert(op->getParentOp());
  });
  if (loops.empty())
    return success();
  auto loop = dyn_cast<scf::ForOp>(loops.front());
  if (loops.size() != 1 || !loop || !isa<ForEachTileOp>(loop->getParentOp()))
    return roles.emitOpError("needs all of its MMAs in one loop along K");
  FailureOr<PlanAttr> plan = getKernelPlan(roles);
  if (failed(plan))
    return failure();
  if (!plan->findRole(roles::kMma) ||
      plan->count(allocations::kAccumulators) == 0)
    return roles.emitOpError("needs a plan with a role for the MMAs and a "
                             "channel for their accumulators");
  return Offloader(roles, loop, *plan).run();
}

namespace {
struct OffloadMmas : fp8gemm::impl::OffloadMmasPassBase<OffloadMmas> {
  void runOnOperation() override {
    if (failed(rewriteEach<WarpSpecializeOp>(getOperation(), offloadMmas)))
      signalPassFailure();
  }
};
} // namespace
