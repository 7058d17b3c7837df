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

static void exchange(MatmulOp op, MutableOperandRange (MatmulOp::*getFirst)(),
                     MutableOperandRange (MatmulOp::*getSecond)()) {
  auto first = llvm::to_vector((op.*getFirst)().getAsOperandRange());
  (op.*getFirst)().assign(
      llvm::to_vector((op.*getSecond)().getAsOperandRange()));
  (op.*getSecond)().assign(first);
}

static void exchangeOperands(MatmulOp op) {
  Value a = op.getA();
  op.getAMutable().assign(op.getB());
  op.getBMutable().assign(a);
  exchange(op, &MatmulOp::getAMetadataMutable, &MatmulOp::getBMetadataMutable);
  exchange(op, &MatmulOp::getAScaleMutable, &MatmulOp::getBScaleMutable);
  exchange(op, &MatmulOp::getAGlobalScaleMutable,
           &MatmulOp::getBGlobalScaleMutable);
  MatmulOp::Properties &properties = op.getProperties();
  std::swap(properties.a_element, properties.b_element);
  std::swap(properties.a_block, properties.b_block);
  std::swap(properties.a_layout, properties.b_layout);
  std::swap(properties.a_scale_layout, properties.b_scale_layout);
}

/// The epilogue works element by element, so only its inputs need to turn.
static void transposeResults(MatmulOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  for (MutableOperandRange operands :
       {op.getInputsMutable(), op.getDpsInitsMutable()})
    for (OpOperand &operand : operands)
      if (!isNumber(operand.get()))
        operand.set(TransposedOp::create(b, operand.get()));

  b.setInsertionPointAfter(op);
  for (OpResult result : op->getResults()) {
    result.setType(transposeType(result.getType()));
    auto restored = TransposedOp::create(b, result);
    result.replaceAllUsesExcept(restored, restored);
  }
}

static void swapOperands(MatmulOp op) {
  std::optional<Schedule> schedule = op.getSchedule();
  if (!schedule || schedule->swap != 1)
    return;
  schedule->swap = 0;
  op.setScheduleAttr(ScheduleAttr::get(op.getContext(), *schedule));
  op.setSwapped(!op.getSwapped());
  exchangeOperands(op);
  transposeResults(op);
}

namespace {
struct SwapOperands : fp8gemm::impl::SwapOperandsPassBase<SwapOperands> {
  void runOnOperation() override { getOperation().walk(swapOperands); }
};
} // namespace
