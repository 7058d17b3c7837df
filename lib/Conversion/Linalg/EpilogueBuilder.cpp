//===- EpilogueBuilder.cpp - From terms to an epilogue --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "EpilogueBuilder.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::fp8gemm;

static unsigned countProducts(MatmulOp op, ArrayRef<Operation *> users) {
  return llvm::any_of(users, splitsColumns) ||
                 (op.getGated() && !op.getSoftmax())
             ? 2
             : 1;
}

EpilogueBuilder::EpilogueBuilder(MatmulOp op, ArrayRef<Operation *> users,
                                 Inlining inlining, Refusal &refuse)
    : ScalarBuilder(op.getLoc(), op.getInit().getType().getRank(),
                    llvm::filter_to_vector(users, splitsColumns),
                    countProducts(op, users), refuse),
      op(op), users(users), inlining(inlining),
      isSplit(llvm::any_of(users, splitsColumns)) {}

/// An element of what is already one of the matmul's operands.
Value EpilogueBuilder::readMatrix(Value matrix) {
  if (isNumber(matrix))
    return *emit(*terms.read(matrix), kMaxInputDepth);
  SmallVector<AffineExpr> indices = at.ofResult();
  if (getTensorType(matrix).getRank() < llvm::size(indices))
    indices.erase(indices.begin());
  for (Axis axis : {Axis::Rows, Axis::Columns})
    if (isBroadcast(matrix, axis) && !isBroadcast(op.getInit(), axis))
      indices[getDimension(matrix, axis)] = b.getAffineConstantExpr(0);
  return *emit(*terms.read(matrix, indices), kMaxInputDepth);
}

FailureOr<Value> EpilogueBuilder::emitMatmul(const Term &term) {
  readsMatmul = true;
  bool isUp = isSplit && term.element.indices == at.of(at.m, at.n + at.half);
  if (!isUp && term.element.indices != at.ofResult())
    return refuse("it does not read the matmul's result element by element");
  if (isSplit &&
      (!op.getEpilogue().empty() || op.getSoftmax() || op.getAccumulate()))
    return refuse("only a plain product can be split into a gate and an up "
                  "projection");

  Value value = body->getArgument(isUp ? 1 : 0);
  if (!op.getSoftmax() && !op.getEpilogue().empty()) {
    Block &old = op.getEpilogue().front();
    IRMapping mapping;
    mapping.map(old.getArguments().take_front(productCount),
                body->getArguments());
    for (auto [argument, input] :
         llvm::zip(old.getArguments().drop_front(productCount), op.getInputs()))
      mapping.map(argument, readMatrix(input));
    for (Operation &scalar : old.without_terminator())
      b.clone(scalar, mapping);
    value = mapping.lookup(old.back().getOperand(0));
  }
  if (op.getAccumulate()) {
    if (term.type.isInteger())
      return refuse("the matmul adds to an i32 tensor, which an epilogue "
                    "cannot read");
    value = arith::AddFOp::create(b, value, readMatrix(op.getInit()));
  }
  return round(value, term.type);
}

/// Whether `term` only moves and widens a constant or a possible input.
bool EpilogueBuilder::isCastOfInput(const Term &term, int depth) {
  if (term.op)
    return isa<arith::ExtFOp>(term.op) &&
           isCastOfInput(*term.operands.front(), depth);
  if (!isResultElement(term.type) && !isScaleElement(term.type))
    return false;
  if (term.constant || viewInput(term))
    return true;
  std::optional<Definition> definition = terms.define(term);
  return definition && depth < kMaxInputDepth &&
         isCastOfInput(*definition->result, depth + 1);
}

FailureOr<Value> EpilogueBuilder::emitElement(const Term &term, int depth) {
  Value source = term.element.source;
  if (source == op.getResult())
    return emitMatmul(term);
  std::optional<Definition> definition = terms.define(term);
  bool isUser = llvm::is_contained(users, source.getDefiningOp());
  if (isUser && !definition)
    return refuse("it does not read the matmul's result element by element");
  if (isUser || (definition && depth < kMaxInputDepth &&
                 (isCastOfInput(*definition->result, depth) ||
                  (inlining == Inlining::Arithmetic && source.hasOneUse())))) {
    return emitDefinition(*definition, depth + (isUser ? 0 : 1));
  }
  if (!isResultElement(term.type) && !isScaleElement(term.type))
    return refuse("an input of an epilogue must hold f32, bf16 or f16, but "
                  "one holds {0}",
                  term.type);
  return addInput(term);
}

LogicalResult EpilogueBuilder::compute(Value tensor) {
  RankedTensorType type = getTensorType(tensor);
  if (type.getRank() != op.getInit().getType().getRank())
    return refuse("its result has another rank than the matmul's");
  if (failed(emitResult(tensor)))
    return failure();
  return readsMatmul ? success()
                     : refuse("it does not read the matmul's result");
}

/// `x + init` is the clause `accumulate`.
void EpilogueBuilder::takeAccumulation(Value init) {
  auto sum = yielded.getDefiningOp<arith::AddFOp>();
  if (!sum)
    return;
  for (auto [addend, rest] : {std::pair(sum.getRhs(), sum.getLhs()),
                              std::pair(sum.getLhs(), sum.getRhs())}) {
    auto argument = dyn_cast<BlockArgument>(addend);
    if (!argument || argument.getArgNumber() < productCount ||
        !argument.hasOneUse())
      continue;
    const Access &read =
        inputs[argument.getArgNumber() - productCount]->element;
    if (read.source == init && read.indices == at.ofResult()) {
      accumulates = true;
      yielded = rest;
      return;
    }
  }
}

/// A product of the matmul's and some inputs needs no region, if each of them
/// can be an operand's scale.
void EpilogueBuilder::takeScales() {
  if (productCount != 1 || op.getSoftmax())
    return;
  SmallVector<Value> pending = {yielded};
  SmallVector<const Term *> factors;
  int products = 0;
  while (!pending.empty() && pending.size() + factors.size() + products <= 3) {
    Value value = pending.pop_back_val();
    auto argument = dyn_cast<BlockArgument>(value);
    if (auto product = value.getDefiningOp<arith::MulFOp>())
      pending.append({product.getRhs(), product.getLhs()});
    else if (!argument)
      return;
    else if (argument.getArgNumber() == 0)
      ++products;
    else
      factors.push_back(inputs[argument.getArgNumber() - 1]);
  }
  // A scale is a tensor, which a number would first have to be copied into.
  if (!pending.empty() || products != 1 ||
      llvm::any_of(factors, [](const Term *factor) {
        return isNumber(factor->element.source);
      }))
    return;

  for (int first : {0, 1}) {
    scales.clear();
    for (auto [factor, side] :
         llvm::zip(factors, std::array{first, 1 - first})) {
      Refusal ignored;
      FailureOr<ScaleView> scale = ScaleView::match(*factor, at, side, ignored);
      if (succeeded(scale) && !op.getMatmulOperands()[side].scale)
        scales.push_back(*scale);
    }
    if (scales.size() == factors.size()) {
      yielded = body->getArgument(0);
      return;
    }
  }
  scales.clear();
}

LogicalResult EpilogueBuilder::finish() {
  if (failed(finishRegion()))
    return failure();
  if (op.getSoftmax() && needsRegion())
    return refuse("only rounding and accumulating can follow a softmax");
  return success();
}

bool EpilogueBuilder::needsRegion() {
  return productCount != 1 || yielded != body->getArgument(0);
}

LogicalResult EpilogueBuilder::computeResult(Value tensor, Value init) {
  if (failed(compute(tensor)))
    return failure();
  // The last rounding is the matmul's own.
  if (auto widened = yielded.getDefiningOp<arith::ExtFOp>();
      widened && widened.getIn().getType() == getElementTypeOrSelf(tensor))
    if (auto rounded = widened.getIn().getDefiningOp<arith::TruncFOp>();
        rounded && rounded.getIn().getType().isF32() &&
        !rounded.getRoundingmode())
      yielded = rounded.getIn();
  if (!isQuantizedElement(getElementTypeOrSelf(tensor)))
    takeAccumulation(init);
  takeScales();
  return finish();
}

LogicalResult EpilogueBuilder::computeLogits() {
  if (op.getSoftmax())
    return refuse("the matmul has a softmax already");
  addsSoftmax = true;
  return success(succeeded(compute(op.getResult())) && succeeded(finish()));
}

FailureOr<MatmulOp> EpilogueBuilder::build(Value result, Value init) {
  bool hasRegion = needsRegion();
  b.setInsertionPoint(result.getDefiningOp());
  auto fused = cast<MatmulOp>(b.clone(*op));
  b.setInsertionPoint(fused);
  for (const ScaleView &scale : scales)
    scale.attach(b, fused);
  if (!op.getSoftmax()) {
    fused.getInputsMutable().assign(
        llvm::map_to_vector(inputs, [&](const Term *input) {
          Value source = input->element.source;
          return isNumber(source) ? source : viewInput(*input)->build(b);
        }));
    fused.getEpilogue().getBlocks().clear();
    if (hasRegion)
      fused.getEpilogue().takeBody(region);
    fused.setGated(productCount == 2);
    fused.setSoftmax(addsSoftmax);
  }
  fused.setAccumulate(accumulates);

  // The result is written in place, so it cannot go where an input is.
  Value destination = init ? findDestination(init) : nullptr;
  if (accumulates)
    destination = init;
  else if (!destination ||
           llvm::is_contained(users, destination.getDefiningOp()) ||
           llvm::any_of(fused.getInputs(), [&](Value input) {
             return !isNumber(input) && findDestination(input) == destination;
           }))
    destination = buildEmptyLike(b, result, getElementTypeOrSelf(result));
  fused.getInitMutable().assign(destination);
  fused.getResult().setType(getTensorType(result));
  if (failed(verifyOrErase(fused, refuse)))
    return failure();
  return fused;
}
