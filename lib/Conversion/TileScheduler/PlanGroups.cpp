//===- PlanGroups.cpp - The kernel of fp8gemm.plan_groups -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TileScheduler/GroupTable.h"

using namespace mlir;
using namespace mlir::fp8gemm;

static constexpr int64_t kPlanThreads = 256;

static void buildPlan(ImplicitLocOpBuilder &b, Grouping grouping,
                      ValueRange matrices) {
  Value values = matrices[1];
  Matrix source(b, matrices[0]), windows(b, matrices[2]),
      padded(b, matrices[3]);
  Int groups = padded.getSize(0);
  GroupTable table(b, grouping, values, groups, source.getSize(0),
                   kGroupAlignment);

  Int index = getCtaId(b) * kPlanThreads;
  index = index + getThreadId(b);
  emitIf(b, index < groups, [&] {
    Int size = table.lookUp(b, index).size;
    Int count = size.ceilDiv(kGroupAlignment) * kGroupAlignment;
    LLVM::StoreOp::create(b, count, padded.getAddress(index));
  });

  auto findWindow = [&]() -> SmallVector<Value> {
    GroupTable::Group group = table.lookUp(b, table.findGroup(b, index));
    Int skipped = (index - group.firstPiece) * kGroupAlignment;
    return {group.begin + skipped, (group.size - skipped).min(kGroupAlignment)};
  };
  auto findRest = [&]() -> SmallVector<Value> {
    auto findEnd = [&]() -> SmallVector<Value> {
      GroupTable::Group last = table.lookUp(b, groups - 1);
      return {last.begin + last.size};
    };
    Int end(b, emitChoice(
                   b, groups == 0,
                   [&] { return SmallVector<Value>(1, Int(b, 0)); }, findEnd)
                   .front());
    Int skipped = (index - table.countPieces(b)) * kGroupAlignment;
    return {(end + skipped).min(source.getSize(0)), Int(b, 0)};
  };
  emitIf(b, index < windows.getSize(1), [&] {
    SmallVector<Value> window =
        emitChoice(b, index < table.countPieces(b), findWindow, findRest);
    for (auto [field, value] : llvm::enumerate(window))
      LLVM::StoreOp::create(b, value, windows.getAddress(Int(b, field), index));
  });
}

void fp8gemm::lowerPlanGroups(PlanGroupsOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Int pieces = getSize(b, op.getWindowsInit(), 1);
  Int grid = pieces.max(getSize(b, op.getValues(), 0)).ceilDiv(kPlanThreads);
  auto kernel = KernelOp::create(
      b, "plan_groups", ValueRange{op.getSource(), op.getValues()},
      ValueRange{op.getWindowsInit(), op.getCountsInit()});
  kernel.getGridMutable().assign(Value(grid));
  kernel.setThreads(kPlanThreads);
  b.setInsertionPointToStart(kernel.getBody());
  buildPlan(b, op.getGrouping(), kernel.getBody()->getArguments());
  op->replaceAllUsesWith(kernel);
  op.erase();
}
