//===- Equivalence.cpp - Whether functions compute alike ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Equivalence.h"

#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
/// Follows two regions from their results back to their arguments, so that
/// neither the order of ops nor their sharing matters.
class DataFlowMatcher {
public:
  bool match(Region &x, Region &y) {
    if (!x.hasOneBlock() || !y.hasOneBlock())
      return x.empty() && y.empty();
    Block &first = x.front(), &second = y.front();
    if (!llvm::equal(first.getArgumentTypes(), second.getArgumentTypes()) ||
        !llvm::all_of(llvm::make_pointer_range(second), isMemoryEffectFree))
      return false;
    partners[&first] = &second;
    return match(&first.back(), &second.back());
  }

private:
  bool match(Value x, Value y) {
    if (auto first = dyn_cast<BlockArgument>(x)) {
      auto second = dyn_cast<BlockArgument>(y);
      return second && partners.lookup(first.getOwner()) == second.getOwner() &&
             first.getArgNumber() == second.getArgNumber();
    }
    auto first = cast<OpResult>(x), second = dyn_cast<OpResult>(y);
    return second && first.getResultNumber() == second.getResultNumber() &&
           match(first.getOwner(), second.getOwner());
  }

  bool match(Operation *x, Operation *y) {
    // One mismatch ends the comparison, so a pair seen before is a match.
    if (!seen.insert({x, y}).second)
      return true;
    auto matchEach = [&](auto &&first, auto &&second) {
      return match(first, second);
    };
    return x->getName() == y->getName() &&
           x->getPropertiesAsAttribute() == y->getPropertiesAsAttribute() &&
           llvm::equal(x->getResultTypes(), y->getResultTypes()) &&
           llvm::equal(x->getOperands(), y->getOperands(), matchEach) &&
           llvm::equal(x->getRegions(), y->getRegions(), matchEach);
  }

  DenseMap<Block *, Block *> partners;
  DenseSet<std::pair<Operation *, Operation *>> seen;
};
} // namespace

static FrozenRewritePatternSet collectCanonicalizations(MLIRContext *context) {
  RewritePatternSet patterns(context);
  for (Dialect *dialect : context->getLoadedDialects())
    dialect->getCanonicalizationPatterns(patterns);
  for (RegisteredOperationName name : context->getRegisteredOperations())
    name.getCanonicalizationPatterns(patterns, context);
  return patterns;
}

OwningOpRef<func::FuncOp> Equivalence::canonicalizeCopy(func::FuncOp function) {
  if (!patterns)
    patterns = collectCanonicalizations(function.getContext());
  OwningOpRef<func::FuncOp> copy = function.clone();
  (void)applyPatternsGreedily(*copy, *patterns,
                              GreedyRewriteConfig().setUseTopDownTraversal());
  return copy;
}

bool Equivalence::holds(func::FuncOp expected, func::FuncOp actual) {
  return DataFlowMatcher().match(expected.getBody(), actual.getBody()) ||
         DataFlowMatcher().match(canonicalizeCopy(expected)->getBody(),
                                 canonicalizeCopy(actual)->getBody());
}
