//===- SelectFunctions.cpp - Decide which functions to compile ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Compiler/Passes.h"
#include "fp8gemm/Conversion/Passes.h"
#include "fp8gemm/IR/CompressOps.h"
#include "fp8gemm/IR/MoeOps.h"
#include "fp8gemm/IR/Ops.h"
#include "fp8gemm/IR/QuantizeOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "llvm/Support/JSON.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_SELECTFUNCTIONSPASS
#include "fp8gemm/Compiler/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

static Operation *findOp(Operation *function, bool (*matches)(Operation *)) {
  Operation *found = nullptr;
  function->walk<WalkOrder::PreOrder>([&](Operation *op) {
    found = matches(op) ? op : nullptr;
    return found ? WalkResult::interrupt() : WalkResult::advance();
  });
  return found;
}

static bool makesKernel(Operation *op) {
  return isa<MatmulOp, MoeOp, QuantizeOp, PackScalesOp, CompressOp, MapOp,
             AlignOp, PlanGroupsOp, SortSlotsOp, QuantizeSlotsOp, CombineOp,
             QuantizeBothWaysOp, KernelOp>(op);
}

static bool isContraction(Operation *op) {
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  return structured && structured.getNumReductionLoops() != 0 &&
         structured.getNumDpsInputs() > 1;
}

/// What raising and fusing have left, and no later pass takes.
static bool isLeftOver(Operation *op) {
  return op->getName().getDialectNamespace() == "linalg" ||
         isa<SymbolUserOpInterface>(op) ||
         (op->hasTrait<OpTrait::Elementwise>() &&
          !op->getParentOfType<KernelOp>() &&
          llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>));
}

static bool isHelper(FunctionOpInterface function) {
  return function.isPrivate() && !findOp(function, makesKernel) &&
         !findOp(function, isContraction);
}

/// A caller asks for a function with a C string, and JSON holds only UTF-8.
static bool isCallable(StringRef name) {
  return !name.empty() && !name.contains('\0') && llvm::json::isUTF8(name);
}

static LogicalResult checkFunction(FunctionOpInterface function,
                                   ModuleOp module, StringRef advice) {
  if (!isCallable(function.getName()))
    return emitError(function.getLoc(),
                     "a compiled function needs a name that is UTF-8, is not "
                     "empty and has no zero byte");
  auto refuse = [&](Operation *culprit, const Twine &reason) {
    return emitError(culprit->getLoc(), "@" + function.getName() +
                                            " cannot be compiled: " + reason +
                                            advice);
  };
  if (!isa<func::FuncOp>(function) || function->getParentOp() != module)
    return refuse(function, "it is not a top-level func.func");
  if (Operation *op = findOp(function, isContraction))
    return refuse(op, "this " + op->getName().getStringRef() +
                          " is not raised to fp8gemm.matmul");
  if (Operation *op = findOp(function, isLeftOver))
    return refuse(
        op, "this " + op->getName().getStringRef() +
                " is not part of a matmul, and cannot be a kernel of its own");
  if (!findOp(function, makesKernel))
    return refuse(function,
                  "it holds no matmul, moe, quantize, pack_scales or compress");
  return success();
}

static LogicalResult selectAll(ModuleOp module) {
  bool isRefused = false;
  SmallVector<Operation *> helpers;
  Operation *kernels = module.lookupSymbol<ModuleOp>(kKernelModuleName);
  module.walk<WalkOrder::PreOrder>([&](Operation *op) {
    auto function = dyn_cast<FunctionOpInterface>(op);
    if (!function || function.isExternal())
      return op == kernels ? WalkResult::skip() : WalkResult::advance();
    if (isHelper(function))
      helpers.push_back(function);
    else
      isRefused |= failed(
          checkFunction(function, module,
                        "; to leave it out, name the others in --functions"));
    return WalkResult::skip();
  });
  if (isRefused)
    return failure();
  // No function that is compiled can use a global.
  for (Operation &op : *module.getBody())
    if (isa<SymbolOpInterface>(op) && !isa<FunctionOpInterface, ModuleOp>(op))
      helpers.push_back(&op);
  for (Operation *helper : helpers)
    helper->erase();
  return success();
}

static LogicalResult selectNamed(ModuleOp module, ArrayRef<std::string> names) {
  bool isRefused = false;
  SymbolTable symbols(module);
  SetVector<Operation *> selected;
  for (const std::string &name : names) {
    auto function = symbols.lookup<FunctionOpInterface>(name);
    if (!function) {
      // A bad option is no fault of the IR, so its error has no location.
      emitError(UnknownLoc::get(module.getContext()))
          << "there is no function '" << name << "' to compile";
      isRefused = true;
    } else if (selected.insert(function)) {
      isRefused |= failed(checkFunction(function, module, /*advice=*/""));
    }
  }
  if (isRefused)
    return failure();
  for (Operation *function : selected)
    function->remove();
  module.getBody()->clear();
  for (Operation *function : selected)
    module.push_back(function);
  return success();
}

namespace {
struct SelectFunctions
    : fp8gemm::impl::SelectFunctionsPassBase<SelectFunctions> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(functions.empty() ? selectAll(getOperation())
                                 : selectNamed(getOperation(), *functions)))
      signalPassFailure();
  }
};
} // namespace
