//===- LowerToRuntime.cpp - From ops to calls of the runtime --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "EmbeddedProgram.h"
#include "Limits.h"
#include "Serialization.h"
#include "fp8gemm/Compiler/Passes.h"
#include "fp8gemm/IR/CompressOps.h"
#include "fp8gemm/IR/MoeOps.h"
#include "fp8gemm/IR/QuantizeOps.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_LOWERTORUNTIMEPASS
#include "fp8gemm/Compiler/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

static LogicalResult checkCallable(Operation *op) {
  if (!isa_and_nonnull<ModuleOp>(SymbolTable::getNearestSymbolTable(op)))
    return op->emitOpError("launches kernels, so it must be in host code");
  return success();
}

/// Gives the name of a function in `problems` that holds `op` alone. Equal ops,
/// as in the layers of a model, share one.
static StringAttr outline(Operation *op, SymbolTable &problems) {
  ImplicitLocOpBuilder b(op->getLoc(), op->getContext());
  auto function = func::FuncOp::create(
      b, op->getName().stripDialect(),
      b.getFunctionType(op->getOperandTypes(), op->getResultTypes()));
  b.setInsertionPointToStart(function.addEntryBlock());
  Operation *copy = b.clone(*op);
  copy->setOperands(function.getArguments());
  func::ReturnOp::create(b, copy->getResults());

  for (auto other : cast<ModuleOp>(problems.getOp()).getOps<func::FuncOp>()) {
    if (OperationEquivalence::isRegionEquivalentTo(
            &other.getBody(), &function.getBody(),
            OperationEquivalence::IgnoreLocations)) {
      function.erase();
      return other.getNameAttr();
    }
  }
  return problems.insert(function);
}

namespace {
struct LowerToRuntime : fp8gemm::impl::LowerToRuntimePassBase<LowerToRuntime> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    registerCompilerDialects(registry);
    registry
        .insert<bufferization::BufferizationDialect, memref::MemRefDialect>();
    buildPipeline(target).getDependentDialects(registry);
  }

  void runOnOperation() override {
    // A call cannot leave its module, so each has a program of its own.
    llvm::MapVector<ModuleOp, SmallVector<Operation *>> opsOfModules;
    WalkResult walked = getOperation().walk([&](Operation *op) -> WalkResult {
      if (!isa<MatmulOp, MoeOp, QuantizeOp, PackScalesOp, CompressOp>(op))
        return success();
      opsOfModules[op->getParentOfType<ModuleOp>()].push_back(op);
      return checkCallable(op);
    });
    if (walked.wasInterrupted())
      return signalPassFailure();
    for (auto &[module, ops] : opsOfModules)
      if (failed(lower(module, ops)))
        return signalPassFailure();
  }

private:
  OpPassManager buildPipeline(StringRef chip) const {
    CompileOptions options;
    options.target = chip.str();
    options.smCount = static_cast<int>(smCount);
    options.onlyM = onlyM;
    options.explainSchedule = explainSchedule;
    OpPassManager pm(ModuleOp::getOperationName());
    addLoweringPasses(pm, options);
    return pm;
  }

  FailureOr<EmbeddedProgram> compileInto(ModuleOp module, ModuleOp problems) {
    // A bad option is no fault of the IR, so its error has no location.
    const Target *chip =
        target.empty() ? getTarget(module)
                       : lookupTarget(target, UnknownLoc::get(&getContext()));
    if (!chip)
      return failure();
    OpPassManager pipeline = buildPipeline(chip->name);
    if (failed(runPipeline(pipeline, problems)))
      return failure();

    CompileOptions options;
    options.imageKind = ImageKind::Ptx;
    FailureOr<Artifact> ptx = serialize(problems, options);
    if (failed(ptx))
      return failure();
    FailureOr<Artifact> assembled =
        cubin ? assemble(problems, ptx->image, ptxas) : Artifact();
    if (failed(assembled))
      return failure();
    return EmbeddedProgram::create(module, *ptx, *assembled,
                                   chip->computeCapability);
  }

  LogicalResult lower(ModuleOp module, ArrayRef<Operation *> ops) {
    // A pass may run a pipeline only on what is nested in its own op.
    auto b = OpBuilder::atBlockEnd(module.getBody());
    OwningOpRef<ModuleOp> problems = ModuleOp::create(b, module.getLoc());
    SymbolTable symbols(*problems);
    SmallVector<StringAttr> names;
    for (Operation *op : ops) {
      names.push_back(outline(op, symbols));
      if (llvm::hasNItemsOrMore(problems->getOps(), kMaxFunctions + 1))
        return emitError(op->getLoc())
               << "a module may have at most " << kMaxFunctions
               << " distinct ops to compile: move the rest to another";
    }
    FailureOr<EmbeddedProgram> program = compileInto(module, *problems);
    if (failed(program))
      return failure();

    for (auto [op, name] : llvm::zip_equal(ops, names)) {
      func::FuncOp caller =
          program->addCaller(cast<DestinationStyleOpInterface>(op), name);
      b.setInsertionPoint(op);
      op->replaceAllUsesWith(
          func::CallOp::create(b, op->getLoc(), caller, op->getOperands()));
      op->erase();
    }
    return success();
  }
};
} // namespace
