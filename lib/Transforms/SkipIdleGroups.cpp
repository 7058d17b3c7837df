//===- SkipIdleGroups.cpp - No MMAs for rows past the end -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Transforms/Passes.h"
#include "fp8gemm/Transforms/Utils.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_SKIPIDLEGROUPSPASS
#include "fp8gemm/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

/// Clones only what keeps the channels going.
static void cloneHandovers(ImplicitLocOpBuilder &b, Block &block,
                           IRMapping &mapping) {
  for (Operation &op : block) {
    if (auto loop = dyn_cast<scf::ForOp>(op)) {
      OpBuilder::InsertionGuard guard(b);
      b.setInsertionPointToStart(cloneWithoutSums(b, loop, mapping).getBody());
      cloneHandovers(b, *loop.getBody(), mapping);
    } else if (isa<WaitOp, ReleaseOp>(op) || isIndexArithmetic(op)) {
      b.clone(op, mapping);
    }
  }
}

static LogicalResult skipIdleGroups(ForEachTileOp tiles) {
  auto roles = dyn_cast<WarpGroupsOp>(tiles->getParentOp());
  if (!roles || tiles->getParentRegion() != &roles.getMath() ||
      roles.getMathGroups() == 1 || !tiles.getGroupValues() ||
      tiles.getGrouping() == Grouping::AlongK ||
      tiles.getGroupAxis() != Axis::Rows)
    return success();
  FailureOr<Schedule> schedule = getKernelSchedule(tiles);
  if (failed(schedule))
    return failure();

  Block *body = tiles.getBody();
  auto b = ImplicitLocOpBuilder::atBlockBegin(tiles.getLoc(), body);
  Int firstRow =
      Int(b, roles.getMath().getArgument(0)) * schedule->getGroupRows() +
      body->getArgument(0);
  auto branch = scf::IfOp::create(b, firstRow < body->getArguments().back(),
                                  /*withElseRegion=*/true);
  Block *busy = branch.thenBlock();
  busy->getOperations().splice(busy->begin(), body->getOperations(),
                               std::next(branch->getIterator()), body->end());

  IRMapping mapping;
  b.setInsertionPointToStart(branch.elseBlock());
  cloneHandovers(b, *busy, mapping);
  return success();
}

namespace {
struct SkipIdleGroups : fp8gemm::impl::SkipIdleGroupsPassBase<SkipIdleGroups> {
  void runOnOperation() override {
    if (failed(rewriteEach<ForEachTileOp>(getOperation(), skipIdleGroups)))
      signalPassFailure();
  }
};
} // namespace
