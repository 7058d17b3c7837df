//===- ShapeInference.cpp - The sizes that follow from others -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/IR/ShapeInference.h"

#include "fp8gemm/IR/CompressOps.h"
#include "fp8gemm/IR/MoeOps.h"
#include "fp8gemm/IR/QuantizeOps.h"
#include "mlir/IR/Verifier.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
/// Turns an op's size relations into at most one rule for each dimension.
class SizeRules {
public:
  SizeRules(DestinationStyleOpInterface op, ArrayRef<SizeRelation> relations);

  /// Appends the size to `sizes`, after the one that it follows from.
  void infer(Value tensor, int64_t dimension, SmallVector<InferredSize> &sizes);

private:
  using Key = std::pair<Value, int64_t>;
  static Key getKey(const Extent &extent) {
    return {extent.tensor, extent.dimension};
  }
  void add(const SizeRelation &rule);

  DenseMap<Key, SizeRelation> rules;
  DenseSet<Key> inferred;
};
} // namespace

SizeRules::SizeRules(DestinationStyleOpInterface op,
                     ArrayRef<SizeRelation> relations) {
  auto isResult = [&](const Extent &extent) {
    return llvm::is_contained(op.getDpsInits(), extent.tensor);
  };
  for (const SizeRelation &relation : relations) {
    // A result follows from the inputs, even where the relation is stated the
    // other way around: gated weights have two rows for each of its columns.
    if (isResult(relation.whole) && !isResult(relation.blocks) &&
        relation.block == 1 && !rules.contains(getKey(relation.whole)))
      add({relation.whole, relation.blocks, relation.message, relation.factor});
    else
      add(relation);
  }
}

void SizeRules::add(const SizeRelation &rule) {
  // No size may follow from itself.
  for (Key key = getKey(rule.whole); key != getKey(rule.blocks);) {
    auto earlier = rules.find(key);
    if (earlier == rules.end()) {
      rules.try_emplace(getKey(rule.blocks), rule);
      return;
    }
    key = getKey(earlier->second.whole);
  }
}

static void applyRule(const SizeRelation &rule) {
  bool isConstant = rule.block == kWholeExtent;
  if (ShapedType::isStatic(rule.blocks.getSize()) ||
      (!isConstant && ShapedType::isDynamic(rule.whole.getSize())))
    return;
  TypedValue<RankedTensorType> tensor = rule.blocks.tensor;
  SmallVector<int64_t> shape(tensor.getType().getShape());
  shape[rule.blocks.dimension] =
      rule.factor *
      (isConstant ? 1
                  : llvm::divideCeilSigned(rule.whole.getSize(), rule.block));
  tensor.setType(tensor.getType().clone(shape));
}

void SizeRules::infer(Value tensor, int64_t dimension,
                      SmallVector<InferredSize> &sizes) {
  if (!inferred.insert({tensor, dimension}).second)
    return;
  InferredSize size{cast<BlockArgument>(tensor), dimension, std::nullopt};
  if (auto found = rules.find({tensor, dimension}); found != rules.end()) {
    const SizeRelation &rule = found->second;
    infer(rule.whole.tensor, rule.whole.dimension, sizes);
    applyRule(rule);
    size.rule = rule;
  }
  sizes.push_back(size);
}

FailureOr<SmallVector<InferredSize>> fp8gemm::inferShapes(Block &function,
                                                          Location loc) {
  Operation *op = &function.front();
  if (!llvm::hasSingleElement(function.without_terminator()) ||
      !isa<MatmulOp, MoeOp, QuantizeOp, PackScalesOp, CompressOp,
           QuantizeBothWaysOp>(op) ||
      !llvm::all_of(op->getOperands(), llvm::IsaPred<BlockArgument>))
    return emitError(loc, "shapes are inferred only for a function of one "
                          "matmul, moe, quantize, pack_scales or compress");
  auto problem = cast<DestinationStyleOpInterface>(op);
  SmallVector<SizeRelation> relations =
      TypeSwitch<Operation *, SmallVector<SizeRelation>>(op)
          .Case<MatmulOp, MoeOp, QuantizeOp, PackScalesOp, CompressOp,
                QuantizeBothWaysOp>(
              [](auto each) { return each.getSizeRelations(); });
  SizeRules rules(problem, relations);

  SmallVector<InferredSize> sizes;
  for (BlockArgument argument : function.getArguments())
    if (auto type = dyn_cast<RankedTensorType>(argument.getType()))
      for (int64_t dimension = 0; dimension < type.getRank(); ++dimension)
        rules.infer(argument, dimension, sizes);

  for (auto [result, init] : llvm::zip(op->getResults(), problem.getDpsInits()))
    result.setType(init.getType());
  if (failed(mlir::verify(op)))
    return failure();
  return sizes;
}
