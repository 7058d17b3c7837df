//===- GroupTable.cpp - Where each group lies -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TileScheduler/GroupTable.h"

#include "TileScheduler/GroupChecks.h"
#include "fp8gemm/Schedule/Resources.h"
#include "mlir/Dialect/SCF/Utils/Utils.h"

using namespace mlir;
using namespace mlir::fp8gemm;

static Int clampSigned(ImplicitLocOpBuilder &b, Value value, int64_t least,
                       Int most) {
  Type type = value.getType();
  value = arith::MaxSIOp::create(b, value, Int(b, least, type));
  value = arith::MinSIOp::create(b, value,
                                 most.resize(type.getIntOrFloatBitWidth()));
  return Int(b, value).resize(32);
}

Int fp8gemm::loadClamped(ImplicitLocOpBuilder &b, Value vector, Int index,
                         int64_t least, Int most) {
  return clampSigned(b, loadGroupValue(b, vector, index), least, most);
}

/// Whether an earlier kernel of the call writes the vector.
static bool isComputed(Value values) {
  auto argument = dyn_cast<BlockArgument>(values);
  auto kernel = argument
                    ? dyn_cast<KernelOp>(argument.getOwner()->getParentOp())
                    : nullptr;
  return kernel && kernel.getTensor(argument).getDefiningOp<KernelOp>();
}

/// An inclusive scan of the lanes' runs, which follow each other. Gives the
/// total before this lane's.
static Int scanRuns(ImplicitLocOpBuilder &b, MutableArrayRef<Int> run,
                    Int carry, function_ref<Int(Int, Int)> combine) {
  for (size_t i = 1; i < run.size(); ++i)
    run[i] = combine(run[i - 1], run[i]);
  run.back() = scanWarp(b, run.back(), carry, combine);
  Value previous = shuffle(b, NVVM::ShflKind::up, run.back(), 1);
  Int before = (getLaneId(b) == 0).select(carry, previous);
  for (Int &value : run.drop_back())
    value = combine(before, value);
  return before;
}

GroupTable::GroupTable(ImplicitLocOpBuilder &b, Grouping grouping, Value values,
                       Value count, Value extent, int64_t pieceSize)
    : grouping(grouping), count(count),
      capacity(std::clamp<int64_t>(
          getConstantIntValue(count).value_or(kMaxGroups), 1, kMaxGroups)),
      memory(
          AllocOp::create(b, getGroupTableBytes(capacity), /*alignment=*/8)) {
  if (isComputed(values))
    awaitUnlessSettled(b, values);
  else
    awaitPreviousKernel(b);
  // After a branch that ptxas takes to diverge, it would use no uniform
  // registers.
  Int warp(b, shuffle(b, NVVM::ShflKind::idx, getThreadId(b) / kWarpSize, 0));
  emitIf(b, warp == 0, [&] { fill(b, values, Int(b, extent), pieceSize); });
  NVVM::Barrier0Op::create(b);
}

/// One warp does it. Each lane takes a run of groups, so that few scans do.
void GroupTable::fill(ImplicitLocOpBuilder &b, Value values, Int extent,
                      int64_t pieceSize) {
  // Masked groups lie each in its own slab. Their sum may wrap, since only
  // differences are used.
  auto advance = [&](Int x, Int y) {
    if (grouping == Grouping::Ends)
      return x.max(y);
    return grouping == Grouping::Masked ? x + y : (x + y).min(extent);
  };

  Int zero(b, 0), lane = getLaneId(b);
  emitIf(b, lane == 0, [&] {
    for (Field field : {Position, Piece})
      LLVM::StoreOp::create(b, zero, getAddress(b, zero, field));
  });
  constexpr int64_t kLongestRun = 8;
  int64_t run =
      getConstantIntValue(count)
          ? std::min(llvm::divideCeilSigned(capacity, kWarpSize), kLongestRun)
          : 1;
  auto loop = scf::ForOp::create(b, zero, count, Int(b, run * kWarpSize),
                                 ValueRange{zero, zero, count});
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(loop.getBody());
  Int position(b, loop.getRegionIterArg(0)), piece(b, loop.getRegionIterArg(1));

  Int first = lane * run + loop.getInductionVar();
  SmallVector<Int> stated, ends, sizes, pieces;
  for (int64_t i : llvm::seq(run)) {
    Int group = first + i;
    stated.push_back(loadGroupValue(b, values, group.min(Int(b, count) - 1),
                                    /*early=*/isComputed(values)));
    ends.push_back(clampSigned(b, stated[i], 0, extent));
    if (grouping == Grouping::AlongK)
      ends[i] = ends[i].ceilDiv(kGroupAlignment) * kGroupAlignment;
  }
  Int begin = scanRuns(b, ends, position, advance);
  for (Int end : ends) {
    sizes.push_back(end - std::exchange(begin, end));
    pieces.push_back(sizes.back().ceilDiv(pieceSize));
  }
  scanRuns(b, pieces, piece, [](Int x, Int y) { return x + y; });

  Int firstInvalid(b, loop.getRegionIterArg(2));
  for (int64_t i : llvm::seq(run)) {
    Int group = first + i;
    emitIf(b, group < count, [&] {
      LLVM::StoreOp::create(b, ends[i], getAddress(b, group + 1, Position));
      LLVM::StoreOp::create(b, pieces[i], getAddress(b, group + 1, Piece));
    });
    firstInvalid = statesGroup(grouping, stated[i], sizes[i], ends[i])
                       .select(firstInvalid, firstInvalid.min(group));
  }
  SmallVector<Value> carries;
  for (Value sum : {ends.back(), pieces.back()})
    carries.push_back(shuffle(b, NVVM::ShflKind::idx, sum, kWarpSize - 1));
  carries.push_back(firstInvalid);
  scf::YieldOp::create(b, carries);

  b.setInsertionPointAfter(loop);
  trapOnInvalidGroup(b, grouping, values, Int(b, loop.getResult(2)), count,
                     extent);

  // Unrolled, the loads overlap. A loop here may also make ptxas give up on
  // uniform registers in the main loop.
  if (capacity <= 4 * run * kWarpSize)
    (void)loopUnrollFull(loop);
}

Value GroupTable::getAddress(ImplicitLocOpBuilder &b, Int entry,
                             Field field) const {
  return addBytes(b, memory, (entry * 2 + field) * sizeof(int32_t));
}

Int GroupTable::load(ImplicitLocOpBuilder &b, Int entry, Field field) const {
  return {b,
          LLVM::LoadOp::create(b, b.getI32Type(), getAddress(b, entry, field))};
}

GroupTable::Group GroupTable::lookUp(ImplicitLocOpBuilder &b, Int group) const {
  Int begin = load(b, group, Position);
  Int size = load(b, group + 1, Position) - begin;
  return {grouping == Grouping::Masked ? Int(b, 0) : begin, size,
          load(b, group, Piece)};
}

Int GroupTable::getEnd(ImplicitLocOpBuilder &b) const {
  return load(b, Int(b, count), Position);
}

Int GroupTable::countPieces(ImplicitLocOpBuilder &b) const {
  return load(b, Int(b, count), Piece);
}

Int GroupTable::findGroup(ImplicitLocOpBuilder &b, Int piece) const {
  return findLast(b, capacity, [&](Int group) {
    return load(b, group.min(count), Piece) < piece + 1;
  });
}
