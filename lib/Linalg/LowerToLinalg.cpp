//===- LowerToLinalg.cpp - Leave the dialect for upstream's ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lowering.h"
#include "fp8gemm/Linalg/Passes.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_LOWERTOLINALGPASS
#include "fp8gemm/Linalg/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

template <typename OpTy>
static void lowerEach(ModuleOp module) {
  (void)rewriteEach<OpTy>(module, [](OpTy op) {
    ImplicitLocOpBuilder b(op.getLoc(), op);
    op->replaceAllUsesWith(lowerToLinalg(b, op));
    op.erase();
  });
}

static LogicalResult refuseSwapped(MatmulOp op) {
  if (op.getSwapped())
    return op.emitOpError("is swapped, which is internal to the compiler: "
                          "lower to linalg before swap-operands");
  return success();
}

namespace {
struct LowerToLinalg : fp8gemm::impl::LowerToLinalgPassBase<LowerToLinalg> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (failed(rewriteEach<MatmulOp>(module, refuseSwapped)))
      return signalPassFailure();
    lowerEach<MatmulOp>(module);
    lowerEach<QuantizeOp>(module);
    lowerEach<PackScalesOp>(module);
    lowerEach<CompressOp>(module);
  }
};
} // namespace
