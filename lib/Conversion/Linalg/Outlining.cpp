//===- Outlining.cpp - Ops that linalg has no spelling for ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Outlining.h"

#include "Equivalence.h"
#include "Lowering.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Parser/Parser.h"

using namespace mlir;
using namespace mlir::fp8gemm;

static constexpr StringLiteral kLoweredFrom = "fp8gemm.lowered_from";

static Operation *getFirstOp(func::FuncOp function) {
  return &function.front().front();
}

/// A function that gives its arguments to a copy of `op`.
static func::FuncOp wrap(Operation *op) {
  OpBuilder b(op->getContext());
  auto function = func::FuncOp::create(
      op->getLoc(), op->getName().stripDialect(),
      b.getFunctionType(op->getOperandTypes(), op->getResultTypes()));
  b.setInsertionPointToEnd(function.addEntryBlock());
  Operation *copy = b.clone(*op);
  copy->setOperands(function.getArguments());
  copy->setDiscardableAttrs(b.getDictionaryAttr({}));
  func::ReturnOp::create(b, op->getLoc(), copy->getResults());
  return function;
}

/// Text, since a tool without our dialect cannot parse the op's attributes.
static StringAttr printOnOneLine(func::FuncOp function) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  function.print(stream, OpPrintingFlags()
                             .useLocalScope()
                             .printGenericOpForm(false)
                             .enableDebugInfo(false));
  auto lines = llvm::map_to_vector(llvm::split(StringRef(text).trim(), '\n'),
                                   [](StringRef line) { return line.trim(); });
  return StringAttr::get(function.getContext(), llvm::join(lines, " "));
}

void fp8gemm::lowerToCalls(ModuleOp module) {
  SymbolTableCollection tables;
  unsigned count = 0;
  (void)rewriteEach<Operation *>(module, [&](Operation *op) {
    if (!canLowerToLinalg(op))
      return;
    Operation *scope = SymbolTable::getNearestSymbolTable(op);
    // Within an unregistered op, no call can be resolved.
    if (!scope)
      return lowerInPlace(op);
    func::FuncOp function = wrap(op);
    function->setAttr(kLoweredFrom, printOnOneLine(function));
    function.setName(
        llvm::formatv("fp8gemm_{0}_{1}", function.getName(), count++).str());
    function.setPrivate();
    lowerInPlace(getFirstOp(function));
    tables.getSymbolTable(scope).insert(function);

    OpBuilder b(op);
    op->replaceAllUsesWith(
        func::CallOp::create(b, op->getLoc(), function, op->getOperands()));
    op->erase();
  });
}

/// The function that the attribute of `lowered` holds.
static OwningOpRef<func::FuncOp> parseOriginal(func::FuncOp lowered,
                                               Refusal &refuse) {
  refuse.reason = "it is not a function of one problem-level op";
  auto text = lowered->getAttrOfType<StringAttr>(kLoweredFrom);
  Block block;
  // The parser would also take bytecode, which can crash it.
  if (!text || !text.strref().starts_with("func.func") ||
      failed(refuse.captureParse(text, [&] {
        return parseSourceString(text, &block, lowered.getContext());
      })))
    return nullptr;
  auto original = dyn_cast<func::FuncOp>(block.front());
  if (!original || !llvm::hasSingleElement(block) ||
      !original.getBody().hasOneBlock() ||
      !llvm::hasNItems(original.front(), 2) ||
      !canLowerToLinalg(getFirstOp(original)))
    return nullptr;
  original.walk([&](Operation *op) { op->setLoc(lowered.getLoc()); });
  original->remove();
  return original;
}

/// The attribute is only a claim, since any pass may have changed the body.
static LogicalResult restoreBody(func::FuncOp function,
                                 Equivalence &equivalence, Refusal &refuse) {
  OwningOpRef<func::FuncOp> original = parseOriginal(function, refuse);
  if (!original)
    return refuse("its {0} cannot be read: {1}", kLoweredFrom, refuse.reason);
  // Every lowering has linalg ops, and a pass may not load their dialect.
  if (function.getContext()->getLoadedDialect<linalg::LinalgDialect>()) {
    OwningOpRef<func::FuncOp> expected = original->clone();
    lowerInPlace(getFirstOp(*expected));
    if (equivalence.holds(*expected, function)) {
      function.getBody().takeBody(original->getBody());
      function->removeAttr(kLoweredFrom);
      return success();
    }
  }
  return refuse("its body is not what its {0} lowers to", kLoweredFrom);
}

static void inlineCall(func::CallOp call, func::FuncOp function) {
  IRMapping mapping;
  mapping.map(function.getArguments(), call.getOperands());
  OpBuilder(call).clone(*getFirstOp(function), mapping)->setLoc(call.getLoc());
  for (auto [result, returned] :
       llvm::zip(call.getResults(), function.front().back().getOperands()))
    result.replaceAllUsesWith(mapping.lookup(returned));
  call.erase();
}

/// In one walk, where `symbolKnownUseEmpty` takes one for each function.
static void eraseUnreferenced(ModuleOp module,
                              ArrayRef<func::FuncOp> functions) {
  DenseSet<StringAttr> referenced;
  module.walk([&](Operation *op) {
    op->getAttrDictionary().walk([&](SymbolRefAttr symbol) {
      referenced.insert(symbol.getLeafReference());
    });
  });
  for (func::FuncOp function : functions)
    if (function.isPrivate() && !referenced.contains(function.getNameAttr()))
      function.erase();
}

void fp8gemm::raiseCalls(ModuleOp module) {
  SetVector<func::FuncOp> restored;
  Equivalence equivalence;
  // In pre-order, so that nothing is kept from a body that is then replaced.
  module.walk<WalkOrder::PreOrder>([&](func::FuncOp function) {
    if (!function->hasAttr(kLoweredFrom))
      return;
    if (Refusal refuse; succeeded(restoreBody(function, equivalence, refuse)))
      restored.insert(function);
    else
      emitRemark(function.getLoc())
          << "this function is left alone: " << refuse.reason;
  });
  if (restored.empty())
    return;

  SymbolTableCollection tables;
  (void)rewriteEach<func::CallOp>(module, [&](func::CallOp call) {
    auto callee = tables.lookupNearestSymbolFrom<func::FuncOp>(
        call, call.getCalleeAttr());
    if (restored.contains(callee))
      inlineCall(call, callee);
  });
  eraseUnreferenced(module, restored.getArrayRef());
}
