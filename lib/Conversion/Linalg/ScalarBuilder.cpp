//===- ScalarBuilder.cpp - From terms to a region -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ScalarBuilder.h"

#include "fp8gemm/Transforms/EpilogueOps.h"

using namespace mlir;
using namespace mlir::fp8gemm;

static bool isNarrow(Type type) { return type.isF16() || type.isBF16(); }

ScalarBuilder::ScalarBuilder(Location loc, int64_t rank,
                             ArrayRef<Operation *> halves,
                             unsigned productCount, Refusal &refuse)
    : refuse(refuse), at(loc.getContext(), rank), terms(halves),
      body(&region.emplaceBlock()), b(loc, loc.getContext()),
      productCount(productCount) {
  for (unsigned i = 0; i < productCount; ++i)
    body->addArgument(b.getF32Type(), loc);
  b.setInsertionPointToEnd(body);
}

Value ScalarBuilder::round(Value value, Type type) {
  if (!isNarrow(type))
    return value;
  return widen(b, arith::TruncFOp::create(b, type, value));
}

Value ScalarBuilder::addInput(const Term &element) {
  size_t index = llvm::find(inputs, &element) - inputs.begin();
  if (index == inputs.size()) {
    inputs.push_back(&element);
    body->addArgument(b.getF32Type(), b.getLoc());
  }
  return body->getArgument(productCount + index);
}

std::optional<MatrixView> ScalarBuilder::viewInput(const Term &element) const {
  std::optional<MatrixView> view =
      MatrixView::match(element.element, {at.m, at.n});
  return view ? view : MatrixView::match(element.element, at.ofResult());
}

FailureOr<Value> ScalarBuilder::emitOp(const Term &term, int depth) {
  auto refuseOp = [&] {
    return refuse("an epilogue cannot hold this {0} to {1}", term.op->getName(),
                  term.type);
  };
  if (term.op->getNumResults() != 1 || term.op->getNumRegions() != 0 ||
      !isa_and_present<arith::ArithDialect, math::MathDialect>(
          term.op->getDialect()))
    return refuseOp();

  SmallVector<Value> operands;
  for (const Term *operand : term.operands) {
    FailureOr<Value> value = emit(*operand, depth);
    if (failed(value))
      return failure();
    // The region gets an integer sum as f32.
    if (operand->type.isInteger() && value->getType().isF32()) {
      if (isa<arith::SIToFPOp>(term.op) && isResultElement(term.type))
        return round(*value, term.type);
      return refuse(
          "an epilogue gets the i32 accumulator as f32, so arith.sitofp must "
          "come first");
    }
    if (operand->type != value->getType() && !isa<arith::ExtFOp>(term.op) &&
        (!isNarrow(operand->type) || isa<arith::BitcastOp>(term.op)))
      return refuseOp();
    operands.push_back(*value);
  }
  if (isa<arith::ExtFOp>(term.op) && isResultElement(term.type))
    return operands.front();
  if (auto truncation = dyn_cast<arith::TruncFOp>(term.op);
      truncation && isNarrow(term.type) && !truncation.getRoundingmode())
    return round(operands.front(), term.type);

  Operation *clone = b.clone(*term.op);
  clone->setOperands(operands);
  clone->getResult(0).setType(isNarrow(term.type) ? b.getF32Type() : term.type);
  if (!isLegalInEpilogue(clone))
    return refuseOp();
  return round(clone->getResult(0), term.type);
}

FailureOr<Value> ScalarBuilder::emit(const Term &term, int depth) {
  if (Value value = emitted.lookup(&term))
    return value;
  FailureOr<Value> value;
  if (term.op) {
    value = emitOp(term, depth);
  } else if (!term.constant) {
    value = emitElement(term, depth);
  } else {
    TypedAttr constant = term.constant;
    if (isNarrow(term.type))
      constant = b.getF32FloatAttr(
          cast<FloatAttr>(constant).getValue().convertToFloat());
    auto scalar = arith::ConstantOp::create(b, constant);
    if (!isLegalInEpilogue(scalar))
      return refuse("an epilogue cannot hold a constant of type {0}",
                    term.type);
    value = scalar.getResult();
  }
  if (succeeded(value))
    emitted[&term] = *value;
  return value;
}

FailureOr<Value> ScalarBuilder::emitDefinition(const Definition &definition,
                                               int depth) {
  for (const Term *step : definition.steps)
    if (failed(emit(*step, depth)))
      return failure();
  return emit(*definition.result, depth);
}

/// Bounds on `value`, as far as clamps and casts show them.
static std::pair<float, float> findBounds(Value value) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  Operation *op = value.getDefiningOp();
  if (Attribute constant; matchPattern(value, m_Constant(&constant))) {
    auto real = dyn_cast<FloatAttr>(constant);
    float number =
        real ? real.getValue().convertToFloat()
             : static_cast<float>(cast<IntegerAttr>(constant).getInt());
    return {number, number};
  }
  // Rounding to 16 bits leaves the limits of FP8 as they are.
  if (isa_and_present<arith::ExtFOp, arith::TruncFOp, arith::SIToFPOp>(op))
    return findBounds(op->getOperand(0));
  bool isMax = isa_and_present<arith::MaximumFOp, arith::MaxNumFOp>(op);
  bool isMin = isa_and_present<arith::MinimumFOp, arith::MinNumFOp>(op);
  // torch-mlir clamps with `x < least ? least : x`.
  if (auto select = dyn_cast_if_present<arith::SelectOp>(op))
    if (auto test = select.getCondition().getDefiningOp<arith::CmpFOp>();
        test && test.getLhs() == select.getFalseValue() &&
        getAsOpFoldResult(test.getRhs()) ==
            getAsOpFoldResult(select.getTrueValue())) {
      isMax = test.getPredicate() == arith::CmpFPredicate::ULT;
      isMin = test.getPredicate() == arith::CmpFPredicate::UGT;
      op = test;
    }
  if (!isMax && !isMin)
    return {-kInfinity, kInfinity};
  auto x = findBounds(op->getOperand(0)), y = findBounds(op->getOperand(1));
  if (isMax)
    return {std::max(x.first, y.first), std::max(x.second, y.second)};
  return {std::min(x.first, y.first), std::min(x.second, y.second)};
}

/// `arith.truncf` overflows, and our stores saturate.
FailureOr<Value> ScalarBuilder::emitFp8(const Term &term) {
  FailureOr<Value> value = emit(*term.operands.front(), 0);
  if (failed(value))
    return failure();
  auto [least, most] = findBounds(*value);
  if (float limit = getRange(term.type).second;
      least >= -limit && most <= limit)
    return value;
  if (!isa<Float8E4M3FNType>(term.type))
    return refuse("a cast to {0} may overflow to infinity: clamp before it",
                  term.type);
  // Halfway from the largest value to the next.
  Value limit = arith::ConstantOp::create(b, b.getF32FloatAttr(464));
  Value nan = arith::ConstantOp::create(
      b, b.getF32FloatAttr(std::numeric_limits<float>::quiet_NaN()));
  Value overflows = arith::CmpFOp::create(
      b, arith::CmpFPredicate::OGT, math::AbsFOp::create(b, *value), limit);
  return arith::SelectOp::create(b, overflows, nan, *value).getResult();
}

/// An f32 that is stored as `term`, which has 8 bits.
FailureOr<Value> ScalarBuilder::emitByte(const Term &term) {
  if (term.constant) {
    auto real = dyn_cast<FloatAttr>(term.constant);
    float number =
        real ? real.getValue().convertToFloat()
             : static_cast<float>(cast<IntegerAttr>(term.constant).getInt());
    return arith::ConstantOp::create(b, b.getF32FloatAttr(number)).getResult();
  }
  if (!term.op) {
    std::optional<Definition> definition = terms.define(term);
    return definition ? emitByte(*definition->result) : emit(term, 0);
  }
  if (auto truncation = dyn_cast<arith::TruncFOp>(term.op);
      truncation && !truncation.getRoundingmode())
    return emitFp8(term);
  if (!isa<arith::FPToSIOp, arith::SelectOp>(term.op))
    return refuse("an epilogue cannot hold this {0} to {1}", term.op->getName(),
                  term.type);

  FailureOr<Value> first = emit(*term.operands.front(), 0);
  if (failed(first))
    return failure();
  if (isa<arith::FPToSIOp>(term.op))
    return math::TruncOp::create(b, *first).getResult();
  FailureOr<Value> x = emitByte(*term.operands[1]);
  FailureOr<Value> y = failed(x) ? x : emitByte(*term.operands[2]);
  if (failed(y))
    return failure();
  return arith::SelectOp::create(b, *first, *x, *y).getResult();
}

LogicalResult ScalarBuilder::emitResult(Value tensor) {
  const Term &term = *terms.read(tensor, at.ofResult());
  FailureOr<Value> value =
      isQuantizedElement(term.type) ? emitByte(term) : emit(term, 0);
  if (failed(value))
    return failure();
  if (!isResultElement(term.type) && !isQuantizedElement(term.type))
    return refuse(
        "an epilogue must give f32, bf16, f16 or 8 bits, but this gives {0}",
        term.type);
  yielded = *value;
  return success();
}

LogicalResult ScalarBuilder::finishRegion() {
  YieldOp::create(b, ValueRange(yielded));
  for (Operation &scalar : llvm::make_early_inc_range(llvm::reverse(*body)))
    if (scalar.use_empty() && !isa<YieldOp>(scalar))
      scalar.erase();
  for (size_t i : llvm::reverse(llvm::seq(inputs.size()))) {
    if (body->getArgument(productCount + i).use_empty()) {
      body->eraseArgument(productCount + i);
      inputs.erase(inputs.begin() + i);
    } else if (auto view = viewInput(*inputs[i]);
               !view || !view->isFullOrBroadcast()) {
      return refuse("an input is not a row, a column or a matrix like the "
                    "result");
    }
  }
  return success();
}
