//===- FuseEpilogue.cpp - Give each matmul its users ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Fusion.h"
#include "fp8gemm/Conversion/Linalg/Passes.h"
#include "fp8gemm/IR/QuantizeOps.h"
#include "fp8gemm/Transforms/Utils.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_FUSEEPILOGUEPASS
#include "fp8gemm/Conversion/Linalg/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

/// With fewer rows, the wide tiles that a block of scales needs leave SMs idle.
static constexpr int64_t kFewestRowsToQuantize = 128;

static bool canQuantize(MatmulOp matmul, QuantizeOp op) {
  int64_t rows = matmul.getExtentOfM().getSize();
  return matmul.getResult().hasOneUse() &&
         matmul->getBlock() == op->getBlock() && !matmul.getGrouping() &&
         !matmul.getScatter() && !matmul.getAccumulate() &&
         !matmul.getSoftmax() && !matmul.getSchedule() &&
         isResultElement(matmul.getInit().getType().getElementType()) &&
         (ShapedType::isDynamic(rows) || rows >= kFewestRowsToQuantize) &&
         op.getSources().size() == 1 && !op.stacksSources() &&
         !op.getElement() && !op.getSourceScale() && !op.getTranspose() &&
         !op.getScaleLayout() && op.getBlock().getRows() == 1 &&
         variesAlongK(op.getBlock());
}

/// Makes the epilogue end by rounding to `type`, as the store did.
static void keepRounding(MatmulOp op, Type type) {
  ImplicitLocOpBuilder b(op.getLoc(), op.getContext());
  if (op.getEpilogue().empty()) {
    Block *body =
        b.createBlock(&op.getEpilogue(), {}, b.getF32Type(), op.getLoc());
    YieldOp::create(b, body->getArguments());
  }
  Operation *yield = op.getEpilogue().front().getTerminator();
  b.setInsertionPoint(yield);
  yield->setOperand(
      0, widen(b, arith::TruncFOp::create(b, type, yield->getOperand(0))));
}

static void fuseQuantizer(QuantizeOp op) {
  auto matmul = op.getSources().front().getDefiningOp<MatmulOp>();
  if (!matmul || !canQuantize(matmul, op))
    return;
  if (Type type = matmul.getInit().getType().getElementType(); !type.isF32())
    keepRounding(matmul, type);
  matmul.getInitMutable().assign(op.getData());
  matmul.getInitScaleMutable().assign(op.getScale());
  matmul.setResultBlockAttr(op.getBlock());
  ImplicitLocOpBuilder b(matmul.getLoc(), op);
  auto fused = MatmulOp::create(b, op.getResultTypes(), matmul->getOperands(),
                                matmul.getProperties());
  fused.getEpilogue().takeBody(matmul.getEpilogue());
  op->replaceAllUsesWith(fused);
  op.erase();
  matmul.erase();
}

namespace {
struct FuseEpilogue : fp8gemm::impl::FuseEpiloguePassBase<FuseEpilogue> {
  void runOnOperation() override {
    (void)rewriteEach<MatmulOp>(getOperation(), [&](MatmulOp op) {
      if (std::optional<Obstacle> obstacle = fuseUsers(op, Reach::Epilogue))
        emitRemark(obstacle->user->getLoc())
            << "this " << obstacle->user->getName()
            << " is not fused into the matmul: " << obstacle->reason;
    });
    (void)rewriteEach<QuantizeOp>(getOperation(), fuseQuantizer);
  }
};
} // namespace
