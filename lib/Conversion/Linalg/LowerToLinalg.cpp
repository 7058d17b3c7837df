//===- LowerToLinalg.cpp - Leave the dialect for upstream's ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lowering.h"
#include "Outlining.h"
#include "fp8gemm/Conversion/Linalg/Passes.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_LOWERTOLINALGPASS
#include "fp8gemm/Conversion/Linalg/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

bool fp8gemm::canLowerToLinalg(Operation *op) {
  if (auto matmul = dyn_cast<MatmulOp>(op))
    return !matmul.getSwapped() && matmul.getGrouping() != Grouping::PerRow;
  return isa<MoeOp, QuantizeOp, PackScalesOp, CompressOp>(op);
}

void fp8gemm::lowerInPlace(Operation *op) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  TypeSwitch<Operation *>(op)
      .Case<MatmulOp, MoeOp, QuantizeOp, PackScalesOp, CompressOp>(
          [&](auto problem) {
            op->replaceAllUsesWith(lowerToLinalg(b, problem));
          });
  op->erase();
}

/// Whether `raise-linalg` finds the op again in its meaning alone. It leaves
/// a product of 16-bit operands to other compilers.
static bool hasSpelling(MatmulOp op) {
  return !op.getGrouping() && !op.getGather() && !op.getScatter() &&
         !isQuantizedElement(op.getInit().getType().getElementType()) &&
         llvm::none_of(
             op.getMatmulOperands(), [](const MatmulOperand &operand) {
               return operand.metadata || operand.packed ||
                      operand.data.getType().getElementTypeBitWidth() != 8 ||
                      (operand.scale &&
                       operand.scaleLayout != ScaleLayout::Plain);
             });
}

static LogicalResult refuseSwapped(MatmulOp op) {
  if (op.getSwapped())
    return op.emitOpError("is swapped, which is internal to the compiler: "
                          "lower to linalg before swap-operands");
  if (op.getGrouping() == Grouping::PerRow)
    return op.emitOpError(
        "has groups per_row, which are internal to the compiler: "
        "lower to linalg before expand-moe");
  return success();
}

namespace {
struct LowerToLinalg : fp8gemm::impl::LowerToLinalgPassBase<LowerToLinalg> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (failed(rewriteEach<MatmulOp>(module, refuseSwapped)))
      return signalPassFailure();
    (void)rewriteEach<MatmulOp>(module, [](MatmulOp op) {
      if (hasSpelling(op))
        lowerInPlace(op);
    });
    lowerToCalls(module);
  }
};
} // namespace
