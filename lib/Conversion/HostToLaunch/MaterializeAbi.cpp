//===- MaterializeAbi.cpp - From a function to its description ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The host function is run on symbols instead of values. What it would do in a
// call, and under which conditions, is the launch description. A first run only
// finds out how large its buffers are and how long they live.
//
//===----------------------------------------------------------------------===//

#include "HostToLaunch/HostEvaluator.h"
#include "fp8gemm/Conversion/Passes.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_MATERIALIZEABIPASS
#include "fp8gemm/Conversion/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

static LogicalResult materializeAbi(ModuleOp module) {
  SetVector<Operation *> hosts;
  module.walk([&](KernelOp kernel) {
    hosts.insert(module.getBody()->findAncestorOpInBlock(*kernel));
  });
  if (hosts.empty())
    return success();
  if (module.lookupSymbol(kKernelModuleName))
    return emitError(module.getLoc())
           << "the name @" << kKernelModuleName << " is taken";

  SymbolTableCollection tables;
  SymbolUserMap users(tables, module);
  auto b = ImplicitLocOpBuilder::atBlockEnd(module.getLoc(), module.getBody());
  auto kernelModule = ModuleOp::create(b, kKernelModuleName);
  SymbolTable kernels(kernelModule);
  SmallVector<Attribute> functions;
  for (Operation *host : hosts) {
    auto function = dyn_cast<func::FuncOp>(host);
    if (!function || !users.useEmpty(function))
      return emitError(
          host->getLoc(),
          "a matmul must be in a top-level func.func that nothing calls");
    WorkspacePlan plan;
    if (failed(HostEvaluator(function, plan, nullptr).describe()))
      return failure();
    plan.assign();
    FailureOr<DictionaryAttr> description =
        HostEvaluator(function, plan, &kernels).describe();
    if (failed(description))
      return failure();
    functions.push_back(*description);
    function.erase();
  }
  FP8GemmDialect::FunctionsAttrHelper(b.getContext())
      .setAttr(kernelModule, b.getArrayAttr(functions));
  return success();
}

namespace {
struct MaterializeAbi : fp8gemm::impl::MaterializeAbiPassBase<MaterializeAbi> {
  void runOnOperation() override {
    if (failed(materializeAbi(getOperation())))
      signalPassFailure();
  }
};
} // namespace
