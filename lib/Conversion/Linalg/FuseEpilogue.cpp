//===- FuseEpilogue.cpp - Give each matmul its users ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Fusion.h"
#include "fp8gemm/Conversion/Linalg/Passes.h"
#include "fp8gemm/Transforms/Utils.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_FUSEEPILOGUEPASS
#include "fp8gemm/Conversion/Linalg/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
struct FuseEpilogue : fp8gemm::impl::FuseEpiloguePassBase<FuseEpilogue> {
  void runOnOperation() override {
    (void)rewriteEach<MatmulOp>(getOperation(), [&](MatmulOp op) {
      if (std::optional<Obstacle> obstacle = fuseUsers(op, Reach::Epilogue))
        emitRemark(obstacle->user->getLoc())
            << "this " << obstacle->user->getName()
            << " is not fused into the matmul: " << obstacle->reason;
    });
  }
};
} // namespace
