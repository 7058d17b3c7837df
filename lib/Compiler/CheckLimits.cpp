//===- CheckLimits.cpp - Refuse early what cannot be launched -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Limits.h"
#include "fp8gemm/Compiler/Passes.h"
#include "fp8gemm/IR/Ops.h"
#include "fp8gemm/IR/TextLimits.h"
#include "fp8gemm/Runtime/LaunchDescription.h"
#include "fp8gemm/Target/Scheduling.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/Support/JSON.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_CHECKLIMITSPASS
#include "fp8gemm/Compiler/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;
using ::fp8gemm::runtime::kMaxArguments;
using ::fp8gemm::runtime::kMaxLaunches;

/// Every pass would walk them before the last finds what it cannot compile.
static constexpr size_t kMaxFunctionOps = 4096;

/// The description's size is known only once every kernel is lowered. This many
/// launches fit in it, unless their sizes have very long formulas.
static constexpr size_t kMaxModuleLaunches = 4096;

/// Each of them takes a launch or more.
static size_t countProblems(func::FuncOp function) {
  size_t count = 0;
  function.walk([&](DestinationStyleOpInterface op) {
    count += isa_and_present<FP8GemmDialect>(op->getDialect()) ? 1 : 0;
  });
  return count;
}

/// The most that the description can list for `function`, which has a variant
/// for each range of a dynamic M.
static size_t boundLaunches(func::FuncOp function, bool keepsOneVariant) {
  size_t launches = 3 * countProblems(function), variants = 1;
  function.walk([&](MatmulOp matmul) {
    launches += matmul.getSoftmax() ? 2 : 0;
    if (!keepsOneVariant && !matmul.getSchedule() &&
        matmul.getA().getType().isDynamicDim(getRowDimension(matmul.getA())))
      variants = kMaxVariants;
  });
  return launches * variants;
}

/// A caller asks for a function with a C string, and JSON holds only UTF-8.
static bool isCallable(StringRef name) {
  return !name.empty() && !name.contains('\0') && llvm::json::isUTF8(name);
}

static LogicalResult checkLimits(ModuleOp module, bool keepsOneVariant) {
  size_t functions = 0, launches = 0;
  for (auto function : module.getOps<func::FuncOp>()) {
    size_t problems = countProblems(function);
    if (problems == 0)
      continue;
    if (!isCallable(function.getName()))
      return emitError(function.getLoc(),
                       "a compiled function needs a name that is UTF-8, is not "
                       "empty and has no zero byte");
    if (problems > kMaxLaunches)
      return emitError(function.getLoc())
             << "a compiled function may launch at most " << kMaxLaunches
             << " kernels, but this has " << problems << " ops that need one"
             << kAdviceToSplit;
    // The function's own location would print its whole signature.
    if (function.getNumArguments() > kMaxArguments)
      return emitError(module.getLoc())
             << "a compiled function may take at most " << kMaxArguments
             << " arguments, but @" << function.getName() << " takes "
             << function.getNumArguments();
    if (llvm::hasNItemsOrMore(function.getOps(), kMaxFunctionOps + 1))
      return emitError(function.getLoc())
             << "a compiled function may hold at most " << kMaxFunctionOps
             << " ops beside its epilogues" << kAdviceToSplit;
    if (++functions > kMaxFunctions)
      return emitError(function.getLoc())
             << "a module may have at most " << kMaxFunctions
             << " functions to compile: move the rest to another";
    launches += boundLaunches(function, keepsOneVariant);
    if (launches > kMaxModuleLaunches)
      return emitError(function.getLoc())
             << "a module may describe at most " << kMaxModuleLaunches
             << " launches, and a dynamic M multiplies a function's by "
             << kMaxVariants << ": move this function and the rest to another";
  }
  return success();
}

namespace {
struct CheckLimits : mlir::fp8gemm::impl::CheckLimitsPassBase<CheckLimits> {
  using Base::Base;
  void runOnOperation() override {
    if (failed(checkLimits(getOperation(), /*keepsOneVariant=*/onlyM > 0)))
      signalPassFailure();
    markAllAnalysesPreserved();
  }
};
} // namespace
