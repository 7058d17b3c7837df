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

  Value a = op.getA(), aScale = op.getAScale();
  auto assignOptional = [](MutableOperandRange operand, Value value) {
    operand.assign(value ? ValueRange(value) : ValueRange());
  };
  op.getAMutable().assign(op.getB());
  assignOptional(op.getAScaleMutable(), op.getBScale());
  op.getBMutable().assign(a);
  assignOptional(op.getBScaleMutable(), aScale);
  MatmulOp::Properties &properties = op.getProperties();
  std::swap(properties.a_block, properties.b_block);
  std::swap(properties.a_layout, properties.b_layout);
  if (op.getGrouping())
    op.setOver(op.getGroupAxis() == Axis::Rows ? Axis::Columns : Axis::Rows);
  op.setScheduleAttr(ScheduleAttr::get(op.getContext(), *schedule));

  ImplicitLocOpBuilder b(op.getLoc(), op);
  op.getInitMutable().assign(TransposedOp::create(b, op.getInit()));
  op.getResult().setType(op.getInit().getType());
  b.setInsertionPointAfter(op);
  auto result = TransposedOp::create(b, op);
  op.getResult().replaceAllUsesExcept(result, result);
}

namespace {
struct SwapOperands : fp8gemm::impl::SwapOperandsPassBase<SwapOperands> {
  void runOnOperation() override { getOperation().walk(swapOperands); }
};
} // namespace
