//===- SetTarget.cpp - Record the chip to compile for ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/IR/Ops.h"
#include "fp8gemm/Target/Target.h"
#include "fp8gemm/Transforms/Passes.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_SETTARGETPASS
#include "fp8gemm/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

static bool hasKernels(ModuleOp module) {
  FP8GemmDialect::FunctionsAttrHelper functions(module.getContext());
  return module
      .walk([&](Operation *op) {
        return isa<KernelOp>(op) || functions.isAttrPresent(op)
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

namespace {
struct SetTarget : fp8gemm::impl::SetTargetPassBase<SetTarget> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    // A bad option is no fault of the IR, so its error has no location.
    const Target *chip =
        target.empty() ? getTarget(module)
                       : lookupTarget(target, UnknownLoc::get(&getContext()));
    if (!chip)
      return signalPassFailure();
    FP8GemmDialect::TargetAttrHelper helper(&getContext());
    if (helper.isAttrPresent(module) && hasKernels(module)) {
      const Target *old = getTarget(module);
      if (old && old != chip)
        emitError(module.getLoc())
            << "the kernels are already lowered for " << old->name
            << ", so the target cannot become " << chip->name;
      if (old != chip)
        return signalPassFailure();
    }
    helper.setAttr(module, StringAttr::get(&getContext(), chip->name));
  }
};
} // namespace
