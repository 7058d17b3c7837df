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

static bool isWideOperand(Type type) { return type.isBF16() || type.isF16(); }

std::optional<int> fp8gemm::findSide(const Term &term, const Indices &indices) {
  if (!term.element.source ||
      !(isQuantizedElement(term.type) || isWideOperand(term.type)))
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

/// Whether the matmul may leave out the rounding of this product to `type`.
static bool holdsProduct(Type type, const Factors &factors,
                         const Indices &indices) {
  if (type.isF32())
    return true;
  // Frameworks dequantize and multiply in 16 bits, and do not mean the
  // rounding. bf16 has the range of f32, and f16 does not.
  int64_t operands = llvm::count_if(factors, [&](const Term *factor) {
    return findSide(*factor, indices).has_value();
  });
  if (type.isBF16())
    return operands != 0 ||
           countBits(factors) <= cast<FloatType>(type).getFPMantissaWidth();
  if (type.isF16())
    return operands == 2 ||
           (factors.size() == 1 && isQuantizedElement(factors.front()->type));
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
  // 16 bits beside 8 on the same side can only be a scale that is repeated.
  for (const Term *data : Factors(factors))
    for (const Term *&factor : factors)
      if (isQuantizedElement(data->type) && isWideOperand(factor->type) &&
          findSide(*factor, indices) == findSide(*data, indices))
        factor = terms.skipMoves(factor);
  if (!holdsProduct(term.type, factors, indices))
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
  if (findSide(term, indices))
    return success();
  if (!indices.isFunctionOfK(term.element.indices) &&
      (isResultElement(term.type) || isScaleElement(term.type)))
    return success();
  for (int side : {0, 1}) {
    auto view = MatrixView::match(term.element, indices.ofOperand(side));
    if (view && view->isFull())
      return why("an operand holds {0}, and not 8 bits, bf16 or f16",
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
  if (!isUsable)
    return deeper;
  // Only a dequantized operand is taken apart. A scale that is itself a product
  // stays one scale, and an operand that is computed in 16 bits stays as it is.
  auto isOperand = [&](const Term *factor) {
    return findSide(*factor, indices).has_value();
  };
  auto isQuantized = [](const Term *factor) {
    return isQuantizedElement(factor->type);
  };
  if (succeeded(deeper) &&
      (deeper->size() == 1
           ? isOperand(deeper->front()) == isOperand(&term) &&
                 (isQuantized(deeper->front()) || !isOperand(&term) ||
                  deeper->front()->type == term.type)
           : llvm::any_of(*deeper, isQuantized) &&
                 llvm::count_if(*deeper, isOperand) == 1))
    return deeper;
  return Factors{&term};
}

FailureOr<Factors> fp8gemm::factorize(const Term &term, Terms &terms,
                                      const Indices &indices, Refusal &refuse) {
  return Search{terms, indices, refuse}.visit(term);
}
