//===- SpecializeWarps.cpp - Split a kernel into roles --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The tile loop is cloned once for each role of the plan. An op that fills a
// tile in shared memory belongs to a producer, with any work that only feeds
// it. Everything else stays with the math groups.
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Schedule/Plan.h"
#include "fp8gemm/Transforms/Passes.h"
#include "fp8gemm/Transforms/Utils.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_SPECIALIZEWARPSPASS
#include "fp8gemm/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
/// The ops of one block that fill tiles for one reader. The tiles travel
/// together.
struct Channel {
  SmallVector<Operation *> fills;
  Value value;
};

/// A block, and the channel's name in the plan.
using ChannelKey = std::pair<Block *, StringAttr>;

class Specializer {
public:
  Specializer(ForEachTileOp tiles, PlanAttr plan)
      : tiles(tiles), plan(plan), b(tiles.getLoc(), tiles) {}

  LogicalResult run();

private:
  StringRef chooseRole(Operation *op);
  LogicalResult createChannels();
  ChannelKey getKey(Block *block, StringRef reader);
  ChannelKey getKey(Operation *fill);
  const Channel &getChannel(Operation *fill);
  WaitOp wait(const Channel &channel);
  void startFill(Operation *fill, AcquireOp acquire, const IRMapping &mapping);
  void cloneFor(StringRef role, Operation &op, IRMapping &mapping);
  void cloneFor(StringRef role, Block &block, IRMapping &mapping);
  void replaceFills(Block *block, const Channel &channel);

  ForEachTileOp tiles;
  PlanAttr plan;
  ImplicitLocOpBuilder b;
  /// The role of each op that leaves the math groups.
  llvm::MapVector<Operation *, StringRef> owners;
  llvm::MapVector<ChannelKey, Channel> channels;
};
} // namespace

static bool isFill(Operation *op) {
  return isa<LoadOp, LoadScalesOp, ToSharedOp>(op);
}

/// Whether `op` computes what a `tile.to_shared` stores.
static bool feedsSharedTile(Operation *op) {
  return isa<ToSharedOp>(op) ||
         (!op->use_empty() && isa<RankedTensorType>(op->getResultTypes()[0]) &&
          llvm::all_of(op->getUsers(), feedsSharedTile));
}

/// The role that reads `tile` in the end. The MMAs get theirs in a later pass.
static StringRef findReader(Value tile) {
  return TypeSwitch<Operation *, StringRef>(
             tile.use_empty() ? tile.getDefiningOp() : *tile.user_begin())
      .Case([](SliceOp slice) { return findReader(slice); })
      .Case<ToRegistersOp, DecodeOp>([](auto load) {
        return feedsSharedTile(load) ? roles::kConvert : roles::kMath;
      })
      .Case<MmaOp, BlockMmaOp>([](auto mma) {
        return mma.getMma().usesTensorMemory() ? roles::kMma : roles::kMath;
      })
      .Default(StringRef(roles::kMath));
}

/// One thread starts TMA's loads of operands, and any other copy takes a warp.
StringRef Specializer::chooseRole(Operation *op) {
  if (auto load = dyn_cast<LoadOp>(op)) {
    RoleAttr usual = plan.findRole(roles::kOperands);
    return usual && usual.getElected() == (load.getMethod() == CopyMethod::Tma)
               ? roles::kOperands
               : roles::kGather;
  }
  if (auto load = dyn_cast<LoadScalesOp>(op)) {
    bool isForBlocks =
        isa<scf::ForOp>(op->getParentOp()) && load.getBlock().getRows() != 1;
    return isForBlocks && plan.findRole(roles::kBlockScales)
               ? roles::kBlockScales
               : roles::kScales;
  }
  if (isa<TilePrefetchOp>(op))
    return roles::kOperands;
  return feedsSharedTile(op) ? roles::kConvert : roles::kMath;
}

ChannelKey Specializer::getKey(Block *block, StringRef reader) {
  return {block, b.getStringAttr(
                     reader + (block == tiles.getBody() ? ".tile" : ".step"))};
}

/// Quantized weights need fewer stages than what comes from global memory.
ChannelKey Specializer::getKey(Operation *fill) {
  if (isa<ToSharedOp>(fill) && plan.count(allocations::kQuantized) != 0)
    return {fill->getBlock(), b.getStringAttr(allocations::kQuantized)};
  return getKey(fill->getBlock(), findReader(fill->getResult(0)));
}

const Channel &Specializer::getChannel(Operation *fill) {
  return channels.find(getKey(fill))->second;
}

LogicalResult Specializer::createChannels() {
  for (Operation *op : llvm::make_first_range(owners))
    if (isFill(op))
      channels[getKey(op)].fills.push_back(op);
  for (auto &[key, channel] : channels) {
    StringRef name = key.second;
    int64_t stages = plan.count(name);
    if (stages == 0)
      return channel.fills.front()->emitOpError()
             << "needs a channel \"" << name << "\" in the plan";
    auto types = llvm::map_to_vector(channel.fills, [](Operation *fill) {
      return cast<TileType>(fill->getResultTypes()[0]);
    });
    channel.value =
        CreateChannelOp::create(b, b.getType<ChannelType>(types), stages);
  }
  return success();
}

WaitOp Specializer::wait(const Channel &channel) {
  return WaitOp::create(b, b.getType<SlotType>(),
                        getTileTypes(channel.value.getType()), channel.value);
}

void Specializer::startFill(Operation *fill, AcquireOp acquire,
                            const IRMapping &mapping) {
  ArrayRef<Operation *> fills = getChannel(fill).fills;
  Value tile = acquire.getTiles()[llvm::find(fills, fill) - fills.begin()],
        slot = acquire.getSlot();
  auto map = [&](Value value) {
    return value ? mapping.lookupOrDefault(value) : Value();
  };
  TypeSwitch<Operation *>(fill)
      .Case([&](LoadOp load) {
        AsyncLoadOp::create(
            b, map(load.getSource()), map(load.getRow()), map(load.getK()),
            tile, slot, map(load.getMetadata()), map(load.getShared()),
            load.getMulticast(), load.getRankStride(), *load.getMethod(),
            load.getInStrips(), load.getEvictFirst(), load.getConstant());
      })
      .Case([&](LoadScalesOp load) {
        AsyncLoadScalesOp::create(b, map(load.getSource()), map(load.getRow()),
                                  map(load.getK()), tile, slot, load.getBlock(),
                                  load.getStep(), *load.getMethod());
      })
      .Case([&](ToSharedOp store) {
        AsyncWriteOp::create(b, map(store.getValue()), tile, store.getTurned());
      });
}

/// Clones what `role` owns of `op`, with the loops around it and the index
/// arithmetic.
void Specializer::cloneFor(StringRef role, Operation &op, IRMapping &mapping) {
  auto owns = [&](Operation *each) { return owners.lookup(each) == role; };
  if (isIndexArithmetic(op) || owns(&op)) {
    b.clone(op, mapping);
  } else if (holds(&op, owns)) {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(cloneEmptyLoop(b, op, mapping));
    cloneFor(role, op.getRegion(0).front(), mapping);
  }
}

void Specializer::cloneFor(StringRef role, Block &block, IRMapping &mapping) {
  auto owns = [&](Operation *each) { return owners.lookup(each) == role; };
  // A role that computes reads a channel too.
  WaitOp input;
  if (auto *found = channels.find(getKey(&block, role));
      found != channels.end()) {
    input = wait(found->second);
    for (auto [fill, tile] : llvm::zip(found->second.fills, input.getTiles()))
      mapping.map(fill->getResult(0), tile);
  }

  DenseMap<Value, AcquireOp> acquires;
  for (Operation &op : block) {
    if (!owns(&op) || !isFill(&op)) {
      cloneFor(role, op, mapping);
      continue;
    }
    const Channel &channel = getChannel(&op);
    auto fills = llvm::filter_to_vector(channel.fills, owns);
    AcquireOp &acquire = acquires[channel.value];
    if (&op == fills.front())
      acquire = AcquireOp::create(b, b.getType<SlotType>(),
                                  getTileTypes(channel.value.getType()),
                                  channel.value);
    startFill(&op, acquire, mapping);
    if (&op == fills.back())
      CommitOp::create(b, acquire.getSlot());
  }
  if (input)
    ReleaseOp::create(b, input.getSlot());
}

/// Makes the math groups take the tiles from the channel, for the whole block.
void Specializer::replaceFills(Block *block, const Channel &channel) {
  b.setInsertionPoint(channel.fills.front());
  WaitOp taken = wait(channel);
  for (auto [fill, tile] : llvm::zip(channel.fills, taken.getTiles()))
    fill->getResult(0).replaceAllUsesWith(tile);
  b.setInsertionPointToEnd(block);
  if (block->mightHaveTerminator())
    b.setInsertionPoint(block->getTerminator());
  ReleaseOp::create(b, taken.getSlot());
}

LogicalResult Specializer::run() {
  WalkResult result = tiles.walk([&](Operation *op) -> WalkResult {
    if (op->getNumRegions() != 0 && op != tiles && !isa<scf::ForOp>(op))
      return op->emitOpError("cannot be split among roles: only scf.for can");
    if (isa<LoadOp, LoadScalesOp>(op) && !op->getAttr("method"))
      return op->emitOpError("needs fp8gemm-select-copies to run first");
    StringRef role = chooseRole(op);
    if (!plan.findRole(role))
      return op->emitOpError() << "needs a role \"" << role << "\" in the plan";
    if (role != roles::kMath)
      owners[op] = role;
    return WalkResult::advance();
  });
  if (result.wasInterrupted() || failed(createChannels()))
    return failure();

  Block *all = b.createBlock(&WarpSpecializeOp::create(b).getRegion());
  Block *math = nullptr;
  for (RoleAttr role : plan.getRoles()) {
    if (role.getName() == roles::kMma)
      continue;
    b.setInsertionPointToEnd(all);
    Block *body = b.createBlock(&RoleOp::create(b, role).getRegion());
    // In this order, the next kernel overlaps with no earlier one than this.
    AwaitKernelOp::create(b, /*release_next=*/true);
    IRMapping mapping;
    if (role.getName() == roles::kMath)
      math = body;
    else
      cloneFor(role.getName(), *tiles, mapping);
  }

  tiles->moveBefore(math, math->end());
  for (const auto &[key, channel] : channels)
    if (key != getKey(key.first, roles::kConvert))
      replaceFills(key.first, channel);
  for (const auto &owned : llvm::reverse(owners))
    owned.first->erase();
  return success();
}

namespace {
struct SpecializeWarps
    : fp8gemm::impl::SpecializeWarpsPassBase<SpecializeWarps> {
  void runOnOperation() override {
    if (failed(
            rewriteEach<ForEachTileOp>(getOperation(), [](ForEachTileOp tiles) {
              if (!isa<KernelOp>(tiles->getParentOp()))
                return success();
              FailureOr<PlanAttr> plan = getKernelPlan(tiles);
              return failed(plan) ? failure() : Specializer(tiles, *plan).run();
            })))
      signalPassFailure();
  }
};
} // namespace
