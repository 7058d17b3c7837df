//===- SpecializeWarps.cpp - Producers and math groups --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The tile loop is cloned once for each role. A load belongs to a producer, by
// its kind, and everything else to the math groups. The channels here have one
// slot, which is right but slow; the pipeline pass deepens them.
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Schedule/Resources.h"
#include "fp8gemm/Transforms/Passes.h"
#include "fp8gemm/Transforms/Utils.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_SPECIALIZEWARPSPASS
#include "fp8gemm/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
/// The loads of one block for one reader, whose tiles travel together.
struct Channel {
  SmallVector<Operation *> loads;
  Value value;
};

/// A load's block, and whether MMAs into tensor memory are what reads it.
using ChannelKey = std::pair<Block *, unsigned>;
using Channels = llvm::MapVector<ChannelKey, Channel>;

/// Builds the role that performs the ops that it `owns`.
class Producer {
public:
  Producer(ImplicitLocOpBuilder &b, const Channels &channels,
           function_ref<bool(Operation *)> owns)
      : b(b), channels(channels), owns(owns) {}

  /// Clones of `op` the loops that hold this role's loads, and the index
  /// arithmetic.
  void clone(Operation &op);

private:
  void cloneBlock(Block &block);

  ImplicitLocOpBuilder &b;
  const Channels &channels;
  function_ref<bool(Operation *)> owns;
  IRMapping mapping;
};
} // namespace

static ChannelKey getChannelKey(Operation *load) {
  return {load->getBlock(),
          load->getParentOfType<KernelOp>().usesTensorMemory() &&
              !cast<TileType>(load->getResult(0).getType()).isFloatScales()};
}

static void startLoad(ImplicitLocOpBuilder &b, LoadOp load,
                      const IRMapping &mapping, Value tile, Value slot) {
  auto lookUpOptional = [&](Value value) {
    return value ? mapping.lookupOrDefault(value) : Value();
  };
  AsyncLoadOp::create(b, mapping.lookupOrDefault(load.getSource()),
                      mapping.lookupOrDefault(load.getRow()),
                      mapping.lookupOrDefault(load.getK()), tile, slot,
                      lookUpOptional(load.getMetadata()),
                      lookUpOptional(load.getShared()), load.getMulticast(),
                      load.getRankStride(), load.getEvictFirst(),
                      load.getConstant());
}

static void startLoad(ImplicitLocOpBuilder &b, LoadScalesOp load,
                      const IRMapping &mapping, Value tile, Value slot) {
  AsyncLoadScalesOp::create(b, mapping.lookupOrDefault(load.getSource()),
                            mapping.lookupOrDefault(load.getRow()),
                            mapping.lookupOrDefault(load.getK()), tile, slot,
                            load.getBlock(), load.getStep());
}

/// Whether `root` is or holds an op that `matches`.
static bool holds(Operation *root, function_ref<bool(Operation *)> matches) {
  return root
      ->walk([&](Operation *op) {
        return matches(op) ? WalkResult::interrupt() : WalkResult::advance();
      })
      .wasInterrupted();
}

void Producer::clone(Operation &op) {
  if (isIndexArithmetic(op) || owns(&op)) {
    b.clone(op, mapping);
  } else if (holds(&op, owns)) {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(cloneEmptyLoop(b, op, mapping));
    cloneBlock(op.getRegion(0).front());
  }
}

void Producer::cloneBlock(Block &block) {
  DenseMap<Value, AcquireOp> acquires;
  for (Operation &op : block) {
    if (!owns(&op) || !isa<LoadOp, LoadScalesOp>(op)) {
      clone(op);
      continue;
    }
    Channel channel = channels.lookup(getChannelKey(&op));
    auto loads = llvm::filter_to_vector(channel.loads, owns);
    AcquireOp &acquire = acquires[channel.value];
    if (&op == loads.front())
      acquire = AcquireOp::create(b, b.getType<SlotType>(),
                                  getTileTypes(channel.value.getType()),
                                  channel.value);
    size_t position = llvm::find(channel.loads, &op) - channel.loads.begin();
    TypeSwitch<Operation *>(&op).Case<LoadOp, LoadScalesOp>([&](auto load) {
      startLoad(b, load, mapping, acquire.getTiles()[position],
                acquire.getSlot());
    });
    if (&op == loads.back())
      CommitOp::create(b, acquire.getSlot());
  }
}

static bool loadsScalesInEachStep(Operation *op, bool ofEachRow) {
  auto load = dyn_cast<LoadScalesOp>(op);
  return load && isa<scf::ForOp>(op->getParentOp()) &&
         (load.getBlock().getRows() == 1) == ofEachRow;
}

/// One warp takes about 300 cycles for a step's scales of both kinds, which is
/// longer than a small tile's MMAs do.
static bool wantsWarpForBlocks(ForEachTileOp tiles, const Schedule &schedule) {
  return cast<KernelOp>(tiles->getParentOp()).getMma() ==
             MmaFamily::WarpGroup &&
         schedule.ctasPerSm == 1 &&
         llvm::all_of(std::array{true, false}, [&](bool ofEachRow) {
           return holds(tiles, [&](Operation *op) {
             return loadsScalesInEachStep(op, ofEachRow);
           });
         });
}

static Channels createChannels(ImplicitLocOpBuilder &b, ForEachTileOp tiles) {
  Channels channels;
  tiles.walk([&](Operation *op) {
    if (isa<LoadOp, LoadScalesOp>(op))
      channels[getChannelKey(op)].loads.push_back(op);
  });
  for (Channel &channel : llvm::make_second_range(channels)) {
    auto types = llvm::map_to_vector(channel.loads, [](Operation *load) {
      return cast<TileType>(load->getResult(0).getType());
    });
    channel.value =
        CreateChannelOp::create(b, b.getType<ChannelType>(types), /*stages=*/1);
  }
  return channels;
}

/// Makes the math groups take the tiles from the channel, for the whole block.
static void replaceLoads(Block *block, const Channel &channel) {
  ImplicitLocOpBuilder b(channel.value.getLoc(), channel.loads.front());
  auto wait =
      WaitOp::create(b, b.getType<SlotType>(),
                     getTileTypes(channel.value.getType()), channel.value);
  for (auto [load, tile] : llvm::zip(channel.loads, wait.getTiles())) {
    load->getResult(0).replaceAllUsesWith(tile);
    load->erase();
  }
  b.setInsertionPointToEnd(block);
  if (block->mightHaveTerminator())
    b.setInsertionPoint(block->getTerminator());
  ReleaseOp::create(b, wait.getSlot());
}

static LogicalResult checkLoops(ForEachTileOp tiles) {
  WalkResult result = tiles.walk([&](Operation *op) -> WalkResult {
    if (op->getNumRegions() != 0 && op != tiles && !isa<scf::ForOp>(op))
      return op->emitOpError("cannot be split among roles: only scf.for can");
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}

static LogicalResult specializeWarps(ForEachTileOp tiles) {
  if (!isa<KernelOp>(tiles->getParentOp()))
    return success();
  FailureOr<Schedule> schedule = getKernelSchedule(tiles);
  const Target *target = getTarget(tiles);
  if (failed(schedule) || !target || failed(checkLoops(tiles)))
    return failure();

  ImplicitLocOpBuilder b(tiles.getLoc(), tiles);
  Channels channels = createChannels(b, tiles);
  auto roles = WarpGroupsOp::create(b, schedule->mathGroups, nullptr, nullptr);
  if (RegisterBudget budget = getRegisterBudget(
          *schedule, cast<KernelOp>(tiles->getParentOp()).getProducts(),
          *target);
      budget.producer) {
    roles.setMathRegisters(budget.math);
    roles.setProducerRegisters(budget.producer);
  }

  auto addProducer = [&](Region &role, function_ref<bool(Operation *)> owns) {
    b.createBlock(&role);
    Producer(b, channels, owns).clone(*tiles);
  };
  bool hasBlockWarp = wantsWarpForBlocks(tiles, *schedule);
  auto isForBlockWarp = [&](Operation *op) {
    return hasBlockWarp && loadsScalesInEachStep(op, /*ofEachRow=*/false);
  };
  addProducer(roles.getOperandsRegion(), llvm::IsaPred<LoadOp, TilePrefetchOp>);
  addProducer(roles.getScales(), [&](Operation *op) {
    return isa<LoadScalesOp>(op) && !isForBlockWarp(op);
  });
  if (hasBlockWarp)
    addProducer(roles.getBlocks(), isForBlockWarp);
  tiles.walk([](TilePrefetchOp op) { op.erase(); });

  Block *math = b.createBlock(&roles.getMath(), {}, b.getI32Type(), b.getLoc());
  tiles->moveBefore(math, math->end());
  for (const auto &[key, channel] : channels)
    replaceLoads(key.first, channel);
  return success();
}

namespace {
struct SpecializeWarps
    : fp8gemm::impl::SpecializeWarpsPassBase<SpecializeWarps> {
  void runOnOperation() override {
    if (failed(rewriteEach<ForEachTileOp>(getOperation(), specializeWarps)))
      signalPassFailure();
  }
};
} // namespace
