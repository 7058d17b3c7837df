//===- ConvertToNvvm.cpp - The last upstream ops --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Machine/Machine.h"
#include "fp8gemm/Conversion/Passes.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/NVVMToLLVM/NVVMToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Dialect/LLVMIR/BasicPtxBuilderInterface.h"
#include "mlir/Transforms/DialectConversion.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_CONVERTTONVVMPASS
#include "fp8gemm/Conversion/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

/// The schedule alone decides what is unrolled; ptxas would unroll cold loops.
static void forbidUnrolling(scf::ForOp loop) {
  MLIRContext *context = loop.getContext();
  auto unroll = LLVM::LoopUnrollAttr::get(
      context, /*disable=*/BoolAttr::get(context, true), {}, {}, {}, {}, {},
      {});
  loop->setAttr("loop_annotation", LLVM::LoopAnnotationAttr::get(
                                       context, {}, {}, {}, unroll, {}, {}, {},
                                       {}, {}, {}, {}, {}, {}, {}, {}));
}

/// Uses the instructions that are good to two units in the last place.
static void useApproximation(Operation *op) {
  auto division = dyn_cast<arith::DivFOp>(op);
  bool mayApproximate = division ? bitEnumContainsAll(division.getFastmath(),
                                                      arith::FastMathFlags::afn)
                                 : isa<math::Exp2Op, math::RsqrtOp>(op);
  if (!mayApproximate || !op->getResultTypes()[0].isF32())
    return;

  ImplicitLocOpBuilder b(op->getLoc(), op);
  StringRef name = division                ? "llvm.nvvm.rcp.approx.ftz.f"
                   : isa<math::Exp2Op>(op) ? "llvm.nvvm.ex2.approx.ftz.f32"
                                           : "llvm.nvvm.rsqrt.approx.f";
  Value result =
      LLVM::CallIntrinsicOp::create(b, b.getF32Type(), b.getStringAttr(name),
                                    op->getOperands().back())
          .getResult(0);
  if (division)
    result = arith::MulFOp::create(b, division.getLhs(), result);
  op->getResult(0).replaceAllUsesWith(result);
  op->erase();
}

static LogicalResult convertToNvvm(ModuleOp kernels) {
  kernels.walk(forbidUnrolling);
  kernels.walk(useApproximation);

  MLIRContext *context = kernels.getContext();
  LLVMTypeConverter converter(context);
  RewritePatternSet patterns(context);
  populateSCFToControlFlowConversionPatterns(patterns);
  cf::populateControlFlowToLLVMConversionPatterns(converter, patterns);
  arith::populateArithToLLVMConversionPatterns(converter, patterns);
  populateMathToLLVMConversionPatterns(converter, patterns);
  ub::populateUBToLLVMConversionPatterns(converter, patterns);
  populateNVVMToLLVMConversionPatterns(patterns);

  ConversionTarget target(*context);
  target.addLegalOp<ModuleOp>();
  target.addLegalDialect<LLVM::LLVMDialect>();
  // NVVM ops that LLVM has no intrinsic for become inline PTX.
  target.addDynamicallyLegalDialect<NVVM::NVVMDialect>([](Operation *op) {
    auto builder = dyn_cast<NVVM::BasicPtxBuilderInterface>(op);
    return !builder || builder.hasIntrinsic();
  });
  return applyFullConversion(kernels, target, std::move(patterns));
}

namespace {
struct ConvertToNvvm : fp8gemm::impl::ConvertToNvvmPassBase<ConvertToNvvm> {
  void runOnOperation() override {
    auto kernels = getOperation().lookupSymbol<ModuleOp>(kKernelModuleName);
    if (kernels && failed(convertToNvvm(kernels)))
      signalPassFailure();
  }
};
} // namespace
