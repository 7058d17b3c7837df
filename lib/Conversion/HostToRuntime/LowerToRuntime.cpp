//===- LowerToRuntime.cpp - From ops to calls of the runtime --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "EmbeddedProgram.h"
#include "Limits.h"
#include "Serialization.h"
#include "fp8gemm/Compiler/Passes.h"
#include "fp8gemm/Conversion/Passes.h"
#include "fp8gemm/IR/CompressOps.h"
#include "fp8gemm/IR/MoeOps.h"
#include "fp8gemm/IR/QuantizeOps.h"
#include "fp8gemm/Transforms/Utils.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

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

static bool isProblem(Operation *op) {
  return isa<MatmulOp, MoeOp, QuantizeOp, PackScalesOp, CompressOp>(op);
}

/// Those of `module` itself, and not of modules in it.
static SmallVector<Operation *>
findOps(ModuleOp module, function_ref<bool(Operation *)> matches) {
  SmallVector<Operation *> ops;
  module.walk([&](Operation *op) {
    if (matches(op) && op->getParentOfType<ModuleOp>() == module)
      ops.push_back(op);
  });
  return ops;
}

static FlatSymbolRefAttr getCallee(Operation *op) {
  return TypeSwitch<Operation *, FlatSymbolRefAttr>(op)
      .Case<LaunchOp, WorkspaceBytesOp>(
          [](auto user) { return user.getCalleeAttr(); })
      .Default(FlatSymbolRefAttr());
}

/// The runtime checks ranks and sizes too, but it cannot see the types.
static LogicalResult checkArguments(Operation *op, ValueRange arguments,
                                    ModuleOp compiled, StringAttr name) {
  ArrayAttr functions = FP8GemmDialect::FunctionsAttrHelper(op->getContext())
                            .getAttr(compiled.lookupSymbol(kKernelModuleName));
  auto described =
      cast<DictionaryAttr>(*llvm::find_if(functions, [&](Attribute function) {
        return cast<DictionaryAttr>(function).get("name") == name;
      }));
  auto expected = llvm::map_to_vector(
      described.getAs<ArrayAttr>("arguments"), [](Attribute argument) {
        return cast<DictionaryAttr>(argument).getAs<StringAttr>("type").str();
      });
  auto given =
      llvm::map_to_vector(arguments, [](Value argument) -> std::string {
        return isNumber(argument)
                   ? "number"
                   : llvm::formatv("{0}", getElementTypeOrSelf(argument)).str();
      });
  if (given == expected)
    return success();
  return op->emitOpError() << "passes (" << llvm::join(given, ", ")
                           << "), but with its results " << getCallee(op)
                           << " takes (" << llvm::join(expected, ", ") << ")";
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

/// Copies the callee of each of `users` into `problems`, and gives the names
/// that they have there. A private one that nothing else uses is moved.
static DenseMap<Attribute, StringAttr> takeCallees(ModuleOp module,
                                                   ArrayRef<Operation *> users,
                                                   SymbolTable &problems) {
  DenseMap<Attribute, StringAttr> names;
  for (Operation *user : users) {
    StringAttr &name = names[getCallee(user)];
    if (name)
      continue;
    auto callee = module.lookupSymbol<func::FuncOp>(getCallee(user));
    func::FuncOp copy = callee.clone();
    copy.setPublic();
    std::optional<SymbolTable::UseRange> uses = callee.getSymbolUses(module);
    if (callee.isPrivate() && uses &&
        !holds(callee,
               [](Operation *op) { return getCallee(op) != nullptr; }) &&
        llvm::all_of(*uses, [](const SymbolTable::SymbolUse &use) {
          return getCallee(use.getUser());
        }))
      callee.erase();
    name = problems.insert(copy);
  }
  return names;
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
    SetVector<ModuleOp> modules;
    WalkResult walked = getOperation().walk([&](Operation *op) -> WalkResult {
      if (!isProblem(op) && !getCallee(op))
        return success();
      modules.insert(op->getParentOfType<ModuleOp>());
      return checkCallable(op);
    });
    if (walked.wasInterrupted() || llvm::any_of(modules, [&](ModuleOp module) {
          return failed(lower(module));
        }))
      signalPassFailure();
  }

private:
  CompileOptions getOptions(StringRef chip) const {
    CompileOptions options;
    options.target = chip.str();
    options.smCount = static_cast<int>(smCount);
    options.onlyM = onlyM;
    options.explainSchedule = explainSchedule;
    options.ptxas = ptxas;
    return options;
  }

  OpPassManager buildPipeline(StringRef chip) const {
    OpPassManager pm(ModuleOp::getOperationName());
    addLoweringPasses(pm, getOptions(chip));
    return pm;
  }

  FailureOr<EmbeddedProgram> compileInto(ModuleOp module, ModuleOp problems) {
    // A bad option is no fault of the IR, so its error has no location.
    const Target *chip =
        target.empty() ? getTarget(module)
                       : lookupTarget(target, UnknownLoc::get(&getContext()));
    if (!chip)
      return failure();
    OwningOpRef<ModuleOp> source = problems.clone();
    OpPassManager pipeline = buildPipeline(chip->name);
    if (failed(runPipeline(pipeline, problems)))
      return failure();

    FailureOr<Artifact> ptx = emitPtx(problems);
    if (failed(ptx))
      return failure();
    FailureOr<Artifact> assembled =
        cubin ? assemble(problems, *ptx, *source, getOptions(chip->name))
              : Artifact();
    if (failed(assembled))
      return failure();
    return EmbeddedProgram::create(module, *ptx, *assembled,
                                   chip->computeCapability);
  }

  LogicalResult lower(ModuleOp module) {
    // A pass may run a pipeline only on what is nested in its own op.
    auto b = OpBuilder::atBlockEnd(module.getBody());
    OwningOpRef<ModuleOp> problems = ModuleOp::create(b, module.getLoc());
    SymbolTable symbols(*problems);
    SmallVector<Operation *> users =
        findOps(module, [](Operation *op) { return getCallee(op) != nullptr; });
    DenseMap<Attribute, StringAttr> callees =
        takeCallees(module, users, symbols);
    SmallVector<Operation *> ops = findOps(module, isProblem);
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

    for (auto [op, name] : llvm::zip_equal(ops, names))
      if (failed(program->replace(cast<DestinationStyleOpInterface>(op), name)))
        return failure();
    auto replaceUser = [&](auto op) {
      StringAttr name = callees[op.getCalleeAttr()];
      return succeeded(
                 checkArguments(op, op.getArguments(), *problems, name)) &&
             succeeded(program->replace(op, name));
    };
    return success(llvm::all_of(users, [&](Operation *user) {
      auto launch = dyn_cast<LaunchOp>(user);
      return launch ? replaceUser(launch)
                    : replaceUser(cast<WorkspaceBytesOp>(user));
    }));
  }
};
} // namespace
