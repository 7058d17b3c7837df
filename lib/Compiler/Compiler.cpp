//===- Compiler.cpp - From a module to a loadable image -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Compiler/Compiler.h"

#include "Serialization.h"
#include "fp8gemm/Compiler/Pipeline.h"
#include "fp8gemm/Conversion/Linalg/Passes.h"
#include "fp8gemm/Conversion/Passes.h"
#include "fp8gemm/IR/Ops.h"
#include "fp8gemm/Runtime/LaunchDescription.h"
#include "fp8gemm/Transforms/Passes.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MLProgram/IR/MLProgram.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"

using namespace mlir;
using namespace mlir::fp8gemm;

void mlir::fp8gemm::registerCompilerDialects(DialectRegistry &registry) {
  registry.insert<FP8GemmDialect, arith::ArithDialect, cf::ControlFlowDialect,
                  func::FuncDialect, math::MathDialect, scf::SCFDialect,
                  tensor::TensorDialect>();
  // Front ends compute sizes in the one, and leave unused globals in the other.
  registry.insert<affine::AffineDialect, ml_program::MLProgramDialect>();
  registerLinalgDialect(registry);
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registerNVVMDialectTranslation(registry);
}

void mlir::fp8gemm::addLoweringPasses(OpPassManager &pm,
                                      const CompileOptions &options) {
  PipelineOptions pipeline;
  pipeline.target = options.target;
  pipeline.smCount = options.smCount;
  pipeline.onlyM = options.onlyM;
  pipeline.explainSchedule = options.explainSchedule;
  pipeline.functions = options.functions;
  buildLoweringPipeline(pm, pipeline);
}

ArrayAttr mlir::fp8gemm::getFunctions(ModuleOp module) {
  auto kernels = module.lookupSymbol<ModuleOp>(kKernelModuleName);
  return kernels ? FP8GemmDialect::FunctionsAttrHelper(module.getContext())
                       .getAttr(kernels)
                 : nullptr;
}

/// The launcher's own reader has the last word on a description.
static LogicalResult checkLoadable(ArrayAttr functions, const Target &target,
                                   Location loc) {
  if (failed(checkDescription(functions, target, loc)))
    return failure();
  ::fp8gemm::runtime::LaunchDescription parsed;
  ::fp8gemm::runtime::Status status = parseLaunchDescription(
      writeDescription(functions, target, /*image=*/""), parsed);
  if (!status.ok())
    return emitError(loc) << "the launcher would refuse this module: "
                          << status.message();
  return success();
}

FailureOr<Artifact> mlir::fp8gemm::emitPtx(ModuleOp module) {
  ArrayAttr functions = getFunctions(module);
  if (!functions)
    return emitError(module.getLoc(), "there is no fp8gemm.matmul to compile");
  const Target *target = getTarget(module);
  if (!target || failed(checkLoadable(functions, *target, module.getLoc())))
    return failure();

  FailureOr<std::string> ptx =
      translateToPtx(module.lookupSymbol<ModuleOp>(kKernelModuleName), *target);
  if (failed(ptx))
    return failure();
  return Artifact{*ptx, writeDescription(functions, *target, *ptx)};
}

FailureOr<Artifact> mlir::fp8gemm::serialize(ModuleOp module, ModuleOp source,
                                             const CompileOptions &options) {
  FailureOr<Artifact> ptx = emitPtx(module);
  if (failed(ptx) || options.imageKind == ImageKind::Ptx)
    return ptx;
  return assemble(module, *ptx, source, options);
}

FailureOr<Artifact> mlir::fp8gemm::compile(ModuleOp module,
                                           const CompileOptions &options) {
  OwningOpRef<ModuleOp> source = module.clone();
  PassManager pm(module.getContext());
  addLoweringPasses(pm, options);
  if (failed(pm.run(module)))
    return failure();
  return serialize(module, *source, options);
}

FailureOr<SmallVector<SizeRanges>>
mlir::fp8gemm::findVariantRanges(ModuleOp module,
                                 const CompileOptions &options) {
  // The compiler's own pipeline runs, so the two cannot disagree.
  MLIRContext *context = module.getContext();
  PassManager pm(context);
  addLoweringPasses(pm, options);
  TypeID last = createSelectSchedulePass()->getTypeID();
  bool isScheduled = false;
  context->registerActionHandler(
      [&](function_ref<void()> run, const tracing::Action &action) {
        if (isScheduled)
          return;
        run();
        if (const auto *execution = dyn_cast<PassExecutionAction>(&action))
          isScheduled |= execution->getPass().getTypeID() == last;
      });
  LogicalResult lowered = pm.run(module);
  context->registerActionHandler(nullptr);
  if (failed(lowered))
    return failure();

  SmallVector<SizeRanges> ranges(1, {{0, kMaxExtent + 1}});
  module.walk([&](DispatchOp op) {
    ranges = op.getRanges();
    return WalkResult::interrupt();
  });
  return ranges;
}
