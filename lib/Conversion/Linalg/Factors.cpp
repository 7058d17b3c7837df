//===- Factors.cpp - A term as a product ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Factors.h"

#include "MatrixView.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// Terms are shared, so an unbounded search could take exponential time.
static constexpr int kMaxSteps = 256;

std::optional<int> fp8gemm::findSide(const Term &term, const Indices &indices) {
  if (!term.element.source || !isQuantizedElement(term.type))
    return std::nullopt;
  for (int side : {0, 1})
    if (auto view = MatrixView::match(term.element, indices.ofOperand(side));
        view && view->isFull())
      return side;
  return std::nullopt;
}

/// The bits that the product's significand may need. A power of two adds none.
static unsigned countBits(const Factors &factors) {
  unsigned bits = 0;
  for (const Term *factor : factors) {
    auto real = dyn_cast<FloatType>(factor->type);
    unsigned own = real ? real.getFPMantissaWidth() : 7;
    bits += own > 1 ? own : 0;
  }
  return bits;
}

/// Whether `type` holds the product as well as f32 would.
static bool holdsProduct(Type type, const Factors &factors) {
  if (type.isF32())
    return true;
  // bf16 has the range of f32, and f16 does not.
  if (type.isBF16())
    return countBits(factors) <= cast<FloatType>(type).getFPMantissaWidth();
  if (type.isF16())
    return factors.size() == 1 && isQuantizedElement(factors.front()->type);
  return type.isSignlessInteger() &&
         type.getIntOrFloatBitWidth() >= 8 * factors.size();
}

namespace {
struct Search {
  FailureOr<Factors> visit(const Term &term);
  FailureOr<Factors> visitOp(const Term &term);
  FailureOr<Factors> visitElement(const Term &term);
  LogicalResult checkElement(const Term &term, Refusal &why) const;

  Terms &terms;
  const Indices &indices;
  Refusal &refuse;
  int steps = 0;
};
} // namespace

FailureOr<Factors> Search::visit(const Term &term) {
  if (++steps > kMaxSteps)
    return refuse("its operands take too many steps to compute");
  if (term.op)
    return visitOp(term);
  if (!term.constant)
    return visitElement(term);
  if (!isResultElement(term.type))
    return refuse("it has a constant factor of type {0}", term.type);
  return Factors{&term};
}

FailureOr<Factors> Search::visitOp(const Term &term) {
  using namespace arith;
  if (isa<ExtUIOp, UIToFPOp>(term.op))
    return refuse(
        "{0} reads an operand as unsigned, and fp8gemm's i8 is signed",
        term.op->getName());
  if (!isa<ExtFOp, ExtSIOp, MulFOp, MulIOp, ScalingExtFOp, SIToFPOp, TruncFOp>(
          term.op))
    return refuse("{0} is neither a product nor a cast", term.op->getName());
  if (isa<ScalingExtFOp>(term.op) &&
      !isa<Float8E8M0FNUType>(term.operands[1]->type))
    return refuse("arith.scaling_extf cuts its {0} scale to a power of two, "
                  "and fp8gemm applies a scale as it is: give it f8E8M0FNU "
                  "scales, or use arith.extf and arith.mulf",
                  term.operands[1]->type);

  Factors factors;
  for (const Term *operand : term.operands) {
    FailureOr<Factors> part = visit(*operand);
    if (failed(part))
      return failure();
    factors.append(*part);
  }
  if (!holdsProduct(term.type, factors))
    return refuse("{0} rounds to {1} before the sum, and fp8gemm does not",
                  term.op->getName(), term.type);
  return factors;
}

LogicalResult Search::checkElement(const Term &term, Refusal &why) const {
  if (isQuantizedElement(term.type))
    return findSide(term, indices)
               ? success()
               : why("an operand is not indexed by {0}K and the rows or the "
                     "columns of the result",
                     indices.g ? "the batch, " : "");
  if (!indices.isFunctionOfK(term.element.indices) &&
      (isResultElement(term.type) || isScaleElement(term.type)))
    return success();
  for (int side : {0, 1}) {
    auto view = MatrixView::match(term.element, indices.ofOperand(side));
    if (view && view->isFull())
      return why("an operand holds {0}, and not f8E4M3FN, f8E5M2 or i8",
                 term.type);
    if (view || side == 1)
      return ScaleView::match(term, indices, side, why);
  }
  llvm_unreachable("the last side returns");
}

FailureOr<Factors> Search::visitElement(const Term &term) {
  Refusal own;
  bool isUsable = succeeded(checkElement(term, own));
  std::optional<Definition> definition = terms.define(term);
  if (!definition) {
    if (isUsable)
      return Factors{&term};
    return refuse("{0}", own.reason);
  }
  FailureOr<Factors> deeper = visit(*definition->result);
  // A scale that is itself a product stays one scale.
  if (isUsable &&
      (failed(deeper) ||
       (deeper->size() > 1 && llvm::none_of(*deeper, [](const Term *factor) {
          return isQuantizedElement(factor->type);
        }))))
    return Factors{&term};
  return deeper;
}

FailureOr<Factors> fp8gemm::factorize(const Term &term, Terms &terms,
                                      const Indices &indices, Refusal &refuse) {
  return Search{terms, indices, refuse}.visit(term);
}
