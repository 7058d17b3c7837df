//===- ViewTransposes.cpp - Transpose by exchanging strides ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Rewriting.h"
#include "fp8gemm/Conversion/Linalg/Passes.h"
#include "fp8gemm/Transforms/Utils.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_VIEWTRANSPOSESPASS
#include "fp8gemm/Conversion/Linalg/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

static bool onlyReads(OpOperand &use) {
  auto matmul = dyn_cast<MatmulOp>(use.getOwner());
  return matmul ? !matmul.isDpsInit(&use) : isa<tensor::DimOp>(use.getOwner());
}

static void viewTranspose(linalg::TransposeOp op) {
  ArrayRef<int64_t> order = op.getPermutation();
  if (!op.hasPureTensorSemantics() ||
      (order != ArrayRef<int64_t>{1, 0} && order != ArrayRef<int64_t>{0, 2, 1}))
    return;
  Value result = op->getResult(0);
  if (!llvm::all_of(result.getUses(), onlyReads) ||
      llvm::none_of(result.getUsers(), llvm::IsaPred<MatmulOp>) ||
      transposeType(op.getInput().getType()) != result.getType())
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  result.replaceAllUsesWith(TransposedOp::create(b, op.getInput()));
  eraseIfUnused(op);
}

namespace {
struct ViewTransposes : fp8gemm::impl::ViewTransposesPassBase<ViewTransposes> {
  void runOnOperation() override {
    (void)rewriteEach<linalg::TransposeOp>(getOperation(), viewTranspose);
  }
};
} // namespace
