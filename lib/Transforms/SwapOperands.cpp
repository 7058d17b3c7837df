//===- SwapOperands.cpp - Compute the transposed result -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Transforms/Passes.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_SWAPOPERANDSPASS
#include "fp8gemm/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

static void swapOperands(MatmulOp op) {
  std::optional<Schedule> schedule = op.getSchedule();
  if (!schedule || schedule->swap != 1)
    return;
  schedule->swap = 0;

  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value init = TransposedOp::create(b, op.getInit());
  auto swapped = MatmulOp::create(
      b, init.getType(), op.getB(), op.getBScale(), op.getA(), op.getAScale(),
      init, op.getBBlockAttr(), op.getABlockAttr(), op.getBLayoutAttr(),
      op.getALayoutAttr(), op.getAccumulateAttr(), op.getFastAccumulationAttr(),
      ScheduleAttr::get(b.getContext(), *schedule));
  op.replaceAllUsesWith(TransposedOp::create(b, swapped).getResult());
  op.erase();
}

namespace {
struct SwapOperands : fp8gemm::impl::SwapOperandsPassBase<SwapOperands> {
  void runOnOperation() override { getOperation().walk(swapOperands); }
};
} // namespace
