//===- CheckLimits.cpp - Refuse early what cannot be launched -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "DescriptionBounds.h"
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
using ::fp8gemm::runtime::kMaxDescriptionBytes;
using ::fp8gemm::runtime::kMaxLaunches;

/// Every pass would walk them before the last finds what it cannot compile.
static constexpr size_t kMaxFunctionOps = 4096;

// With all that lowering adds, these stay within the description's limits on an
// expression, on parameters and tensor maps, and on preconditions.
static constexpr uint64_t kMaxTerms = 64;
static constexpr uint64_t kMaxOperands = 128;
static constexpr uint64_t kMaxChecks = 512;

/// A caller asks for a function with a C string, and JSON holds only UTF-8.
static bool isCallable(StringRef name) {
  return !name.empty() && !name.contains('\0') && llvm::json::isUTF8(name);
}

static LogicalResult checkFunction(func::FuncOp function,
                                   const DescriptionBounds &bounds) {
  Location loc = function.getLoc();
  if (!isCallable(function.getName()))
    return emitError(loc, "a compiled function needs a name that is UTF-8, is "
                          "not empty and has no zero byte");
  if (bounds.launches > kMaxLaunches)
    return emitError(loc) << "a compiled function may launch at most "
                          << kMaxLaunches << " kernels, but its ops may need "
                          << bounds.launches << kAdviceToSplit;
  // The function's own location would print its whole signature.
  if (function.getNumArguments() > kMaxArguments)
    return emitError(function->getParentOp()->getLoc())
           << "a compiled function may take at most " << kMaxArguments
           << " arguments, but @" << function.getName() << " takes "
           << function.getNumArguments();
  if (llvm::hasNItemsOrMore(function.getOps(), kMaxFunctionOps + 1))
    return emitError(loc) << "a compiled function may hold at most "
                          << kMaxFunctionOps << " ops beside its epilogues"
                          << kAdviceToSplit;
  if (bounds.terms > kMaxTerms)
    return emitError(bounds.longest->getLoc())
           << "a compiled function's formula for a size or a stride may have "
              "at most "
           << kMaxTerms << " terms: simplify what leads to this op";
  if (bounds.operands > kMaxOperands)
    return emitError(loc) << "the ops of a compiled function may have at most "
                          << kMaxOperands << " operands, but these have "
                          << bounds.operands
                          << ", where a reshaped one counts as several"
                          << kAdviceToSplit;
  if (bounds.checks > kMaxChecks)
    return emitError(loc) << "a compiled function may have at most "
                          << kMaxChecks << " checks of sizes, but its "
                          << "assertions, reshapes and empty tensors have "
                          << bounds.checks;
  return success();
}

static LogicalResult checkLimits(ModuleOp module, bool keepsOneVariant) {
  const Target *target = getTarget(module);
  if (!target)
    return failure();
  uint64_t functions = 0, bytes = 0;
  for (auto function : module.getOps<func::FuncOp>()) {
    DescriptionBounds bounds =
        boundDescription(function, *target, keepsOneVariant);
    if (bounds.launches == 0)
      continue;
    if (failed(checkFunction(function, bounds)))
      return failure();
    if (++functions > kMaxFunctions)
      return emitError(function.getLoc())
             << "a module may have at most " << kMaxFunctions
             << " functions to compile: move the rest to another";
    bytes += bounds.bytes;
    if (bytes > kMaxDescriptionBytes)
      return emitError(function.getLoc())
             << "the launch description could pass its "
             << (kMaxDescriptionBytes >> 20)
             << " MiB, since a dynamic M multiplies a function's launches by "
             << kMaxVariants << " and a reshaped operand lengthens each: move "
             << "this function and the rest to another module";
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
