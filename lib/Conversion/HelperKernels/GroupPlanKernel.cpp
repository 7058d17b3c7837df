//===- GroupPlanKernel.cpp - Pad groups to whole blocks of K --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The groups are scanned once here, so that each CTA of the quantizer needs
// only to load its own window.
//
//===----------------------------------------------------------------------===//

#include "HelperKernels/Quantizers.h"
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
  emitIf(b, index < windows.getSize(1), [&] {
    SmallVector<Value> window =
        emitChoice(b, index < table.countPieces(b), findWindow,
                   [&] { return SmallVector<Value>(2, Int(b, 0)); });
    for (auto [field, value] : llvm::enumerate(window))
      LLVM::StoreOp::create(b, value, windows.getAddress(Int(b, field), index));
  });
}

GroupPlan fp8gemm::emitGroupPlan(ImplicitLocOpBuilder &b, QuantizeOp op) {
  Int groups = getSize(b, op.getGroups(), 0);
  Int pieces = getSize(b, op.getData(), 1) / kGroupAlignment;
  Int mostPadded = groups * (kGroupAlignment - 1);
  mostPadded = mostPadded + getSize(b, op.getSources().front(), 0);
  Int mostPieces = mostPadded / kGroupAlignment;
  require(b, groups < kMaxGroups + 1,
          "there may be at most " + Twine(kMaxGroups) + " groups");
  require(b, mostPieces < pieces + 1,
          "for M rows in G groups, K must be at least "
          "floor((M + 127 G) / 128) * 128");

  Value windows = WorkspaceOp::create(
      b, {b.getIndexAttr(2), getAsOpFoldResult(pieces)}, b.getI32Type());
  Int grid = pieces.max(groups).ceilDiv(kPlanThreads);
  ResultRange written = emitKernel(
      b, "plan_groups", {op.getSources().front(), op.getGroups()},
      {windows, op.getPaddedCounts()}, grid, kPlanThreads,
      [&](ValueRange matrices) { buildPlan(b, *op.getGrouping(), matrices); });
  return {written[0], written[1]};
}
