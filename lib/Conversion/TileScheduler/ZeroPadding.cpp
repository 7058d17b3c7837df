//===- ZeroPadding.cpp - Clears the rows of no group ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TileScheduler/GroupChecks.h"
#include "TileScheduler/GroupTable.h"
#include "fp8gemm/Schedule/Plan.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// All lanes must call this.
static void zeroRow(ImplicitLocOpBuilder &b, const Matrix &matrix, Int row) {
  int64_t bytes = getByteWidth(matrix.getElementType());
  Int columns = matrix.getSize(1);
  auto zeroColumns = [&](Type unit, int64_t width) {
    Value zero = arith::ConstantOp::create(b, b.getZeroAttr(unit));
    Int first = getLaneId(b) * width;
    emitFor(b, first, columns, Int(b, kWarpSize * width), [&](Int column) {
      LLVM::StoreOp::create(b, zero, matrix.getAddress(row, column));
    });
  };
  int64_t piece = kCopyAlignment / bytes;
  Int isAligned = matrix.hasAlignedRows(kCopyAlignment);
  emitIf(
      b, isAligned & (columns % piece == 0),
      [&] { zeroColumns(VectorType::get(2, b.getI64Type()), piece); },
      [&] { zeroColumns(b.getIntegerType(8 * bytes), 1); });
}

/// Calls `body` in all lanes for each i64 in [begin, end) that is this CTA's
/// and `isPadding`. Neighbors go to different CTAs, since padding comes in
/// runs.
static void forEachPaddingRow(ImplicitLocOpBuilder &b, Int begin, Int end,
                              function_ref<Int(Int)> isPadding,
                              function_ref<void(Int)> body) {
  Int ctas = Int(b, NVVM::GridDimXOp::create(b, b.getI32Type())).resize(64);
  Int own = begin + getCtaId(b).resize(64);
  emitFor(b, own, end, ctas * kWarpSize, [&](Int first) {
    // Each lane tests a row, so that the warp waits for their ids only once.
    Int index = getLaneId(b).resize(64) * ctas + first;
    Int isInside = index < end;
    Int isWanted = isInside & isPadding(index.min(end - 1));
    Int wanted(b,
               NVVM::VoteSyncOp::create(b, b.getI32Type(), Int(b, -1), isWanted,
                                        NVVM::VoteSyncKind::ballot));
    Int zero(b, 0), one(b, 1);
    Int lanes = (wanted == 0).select(zero, Int(b, kWarpSize));
    emitFor(b, zero, lanes, one, [&](Int lane) {
      emitIf(b, (wanted & (one << lane)) != 0,
             [&] { body(lane.resize(64) * ctas + first); });
    });
  });
}

/// The scales' warp does it once it has nothing more to load. That keeps these
/// loops from the math groups, and overlaps them with the last tile.
LogicalResult fp8gemm::lowerZeroPadding(KernelOp kernel, ForEachTileOp tiles,
                                        const GroupTable *table) {
  auto ops = llvm::to_vector(kernel.getBody()->getOps<ZeroPaddingOp>());
  if (ops.empty())
    return success();
  RoleOp role;
  kernel.walk([&](RoleOp each) {
    if (each.getRole().getName() == roles::kScales)
      role = each;
  });
  bool isMasked = tiles.getGrouping() == Grouping::Masked;
  if (!role || !tiles.getGroupValues() ||
      tiles.getGrouping() == Grouping::AlongK ||
      llvm::any_of(ops, [&](ZeroPaddingOp op) {
        return op.getResultMatrix().getType().getShape().size() !=
               (isMasked ? 3 : 2);
      }))
    return ops.front().emitOpError(
        "needs groups of its rows, and a role for the scales");

  ImplicitLocOpBuilder b(tiles.getLoc(), tiles.getContext());
  b.setInsertionPointToEnd(role.getBody());
  bool overRows = tiles.getGroupAxis() == Axis::Rows;
  Int groups(b, tiles.getGroupCount());
  Int rows = Int(b, overRows ? tiles.getRows() : tiles.getColumns()).resize(64);
  // Masked rows are counted through all groups.
  auto getGroup = [&](Int index) { return (index / rows).resize(32); };
  auto getRow = [&](Int index) {
    return (isMasked ? index % rows : index).resize(32);
  };
  auto isPadding = [&](Int index) {
    Int row = getRow(index);
    if (isMasked)
      return (row < table->lookUp(b, getGroup(index)).size) ^ 1;
    if (table)
      return Int(b, 1, b.getI1Type());
    return isGroup(loadGroupValue(b, tiles.getGroupValues(), row), groups) ^ 1;
  };
  Int begin = table && !isMasked ? table->getEnd(b) : Int(b, 0);
  Int end = isMasked ? rows * groups.resize(64) : rows;
  forEachPaddingRow(b, begin.resize(64), end, isPadding, [&](Int index) {
    for (ZeroPaddingOp op : ops) {
      Value view = op.getResultMatrix();
      Matrix matrix(b, isMasked ? GroupOp::create(b, view, getGroup(index))
                                : view);
      zeroRow(b, op.getAxis() == Axis::Rows ? matrix : matrix.transpose(),
              getRow(index));
    }
  });
  for (ZeroPaddingOp op : ops)
    op.erase();
  return success();
}
