//===- Idioms.cpp - Softmax and quantizers, as frameworks write them ------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Idioms.h"

#include "Terms.h"
#include "fp8gemm/IR/QuantizeOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// A floor under an amax or a scale only keeps a division finite. Our quantizer
/// has a lower one, so that tiny blocks come out more precise.
static constexpr double kHighestFloor = 1e-3;

namespace {
/// A reduction's result, as the same op of each element of its input.
struct Reduced {
  const Term *element;
  /// Those of the input that are reduced, in order.
  SmallVector<unsigned> dimensions;
};

/// Looks at how each element of one tensor is computed.
class Matcher {
public:
  explicit Matcher(Value tensor)
      : tensor(tensor), indices(accessInOrder(tensor).indices) {}

  /// Each gives what replaces the tensor, or null.
  Value raiseSoftmax(ImplicitLocOpBuilder &b);
  Value raiseQuantizer(ImplicitLocOpBuilder &b);

private:
  const Term *findHolder(const Term *term);
  template <typename... OpTys>
  const Term *match(const Term *term) {
    term = term ? terms.findOrigin(term) : nullptr;
    return term && isa_and_present<OpTys...>(term->op) ? term : nullptr;
  }
  std::optional<double> matchNumber(const Term *term);
  template <typename... OpTys>
  const Term *skipNumber(const Term *term,
                         function_ref<bool(double)> isFitting);
  template <typename... OpTys>
  std::optional<Reduced> matchReduction(const Term *term, double highestStart);
  const Term *skipBound(const Term *term, bool isLower,
                        function_ref<bool(double)> isFitting);
  const Term *skipRounding(const Term *term);
  const Term *matchScale(const Term *scale);
  BlockAttr findBlock(ArrayRef<unsigned> reduced, int64_t k);

  Value tensor;
  SmallVector<AffineExpr> indices;
  Terms terms;
};
} // namespace

const Term *Matcher::findHolder(const Term *term) {
  const Term *holder = nullptr;
  terms.findOrigin(term, &holder);
  return holder;
}

std::optional<double> Matcher::matchNumber(const Term *term) {
  if (const Term *cast = match<arith::SIToFPOp, arith::TruncFOp>(term))
    return matchNumber(cast->operands.front());
  TypedAttr constant = terms.findOrigin(term)->constant;
  if (auto integer = dyn_cast_or_null<IntegerAttr>(constant))
    return static_cast<double>(integer.getValue().getSExtValue());
  if (constant)
    return cast<FloatAttr>(constant).getValueAsDouble();
  return std::nullopt;
}

/// The other operand, if `term` is such an op with a fitting number; else
/// `term`.
template <typename... OpTys>
const Term *Matcher::skipNumber(const Term *term,
                                function_ref<bool(double)> isFitting) {
  if (const Term *binary = match<OpTys...>(term))
    for (int side : {1, 0})
      if (std::optional<double> number = matchNumber(binary->operands[side]);
          number && isFitting(*number) &&
          (side == 1 || binary->op->hasTrait<OpTrait::IsCommutative>()))
        return binary->operands[1 - side];
  return term;
}

/// The same for a maximum or a minimum, which may be spelled as a selection.
const Term *Matcher::skipBound(const Term *term, bool isLower,
                               function_ref<bool(double)> isFitting) {
  const Term *select = match<arith::SelectOp>(term);
  if (!select)
    return isLower ? skipNumber<arith::MaximumFOp, arith::MaxNumFOp>(term,
                                                                     isFitting)
                   : skipNumber<arith::MinimumFOp, arith::MinNumFOp>(term,
                                                                     isFitting);
  const Term *test = match<arith::CmpFOp>(select->operands[0]);
  std::optional<double> bound = matchNumber(select->operands[1]);
  using Predicate = arith::CmpFPredicate;
  bool isBound =
      test && bound && isFitting(*bound) &&
      test->operands[0] == select->operands[2] &&
      matchNumber(test->operands[1]) == bound &&
      llvm::is_contained(isLower ? std::array{Predicate::OLT, Predicate::ULT}
                                 : std::array{Predicate::OGT, Predicate::UGT},
                         cast<arith::CmpFOp>(test->op).getPredicate());
  return isBound ? select->operands[2] : term;
}

/// A reduction of a tensor with our shape, which starts from at most
/// `highestStart`, and gives each element the result of its own part.
template <typename... OpTys>
std::optional<Reduced> Matcher::matchReduction(const Term *term,
                                               double highestStart) {
  const auto &[source, at] = terms.findOrigin(term)->element;
  auto op = source ? source.getDefiningOp<linalg::LinalgOp>() : nullptr;
  if (!op || op.getNumReductionLoops() == 0 || op.getNumDpsInputs() != 1 ||
      cast<OpResult>(source).getResultNumber() != 0 ||
      !op.getIndexingMapsArray()[0].isPermutation() ||
      getTensorType(op->getOperand(0)).getShape() !=
          getTensorType(tensor).getShape())
    return std::nullopt;
  // A dimension of size 1 may be indexed by 0.
  AffineMap loops = inversePermutation(op.getIndexingMapsArray()[0]);
  AffineMap kept = op.getIndexingMapsArray()[1].compose(loops);
  for (auto [index, own, size] :
       llvm::zip(at, kept.getResults(), getTensorType(source).getShape()))
    if (index != own && size != 1)
      return std::nullopt;
  auto reduced =
      llvm::filter_to_vector(llvm::seq(kept.getNumDims()), [&](unsigned i) {
        return !kept.isFunctionOfDim(i);
      });
  std::optional<Definition> step =
      terms.evaluate(op, loops.getResults(), /*result=*/0);
  if (!step || !isa_and_present<OpTys...>(step->result->op))
    return std::nullopt;
  for (int side : {0, 1}) {
    std::optional<double> start = matchNumber(step->result->operands[side]);
    bool isSum = isa<arith::AddFOp>(step->result->op);
    if (step->result->op->getOperand(side) ==
            op.getMatchingBlockArgument(op.getDpsInitOperand(0)) &&
        start && (isSum ? *start == 0 : *start <= highestStart))
      return Reduced{step->result->operands[1 - side],
                     {reduced.begin(), reduced.end()}};
  }
  return std::nullopt;
}

/// exp(x - c) over its sum, which is the same for any c that a row shares.
Value Matcher::raiseSoftmax(ImplicitLocOpBuilder &b) {
  const Term *quotient = match<arith::DivFOp>(terms.read(tensor, indices));
  if (!quotient || indices.size() < 2)
    return nullptr;
  const Term *divisor = quotient->operands[1];
  if (const Term *rounded = match<arith::TruncFOp>(divisor))
    divisor = rounded->operands.front();
  std::optional<Reduced> sum = matchReduction<arith::AddFOp>(divisor, 0);
  const Term *power = match<math::ExpOp>(quotient->operands[0]);
  unsigned last = indices.size() - 1;
  if (!sum || !power || sum->dimensions != ArrayRef(last) ||
      findHolder(sum->element) != findHolder(quotient->operands[0]))
    return nullptr;
  const Term *difference = match<arith::SubFOp>(power->operands[0]);
  const Term *shift =
      difference ? findHolder(difference->operands[1]) : nullptr;
  if (!shift || llvm::any_of(shift->element.indices, [&](AffineExpr index) {
        return index.isFunctionOfDim(last);
      }))
    return nullptr;
  const auto &[logits, at] = difference->operands[0]->element;
  if (!logits || at != indices || logits.getType() != tensor.getType())
    return nullptr;
  Value init = buildEmptyLike(b, logits, getElementTypeOrSelf(logits));
  return linalg::SoftmaxOp::create(b, TypeRange(logits.getType()), logits, init,
                                   last)
      ->getResult(0);
}

/// What a cast to 8 bits is given, without clamps that change nothing; null if
/// it does not round to nearest.
const Term *Matcher::skipRounding(const Term *term) {
  double limit = getRange(term->type).second;
  bool isRounded = !term->type.isInteger();
  // A cast to an integer may be guarded against values that never come.
  while (const Term *guard =
             isRounded ? nullptr : match<arith::SelectOp>(term)) {
    const Term *test = match<arith::CmpFOp>(guard->operands[0]);
    std::optional<double> bound =
        test ? matchNumber(test->operands[1]) : std::nullopt;
    std::optional<double> given = matchNumber(guard->operands[1]);
    if (!test || !given ||
        (bound ? *bound != *given || std::abs(*bound) < limit
               : *given != 0 || test->operands[0] != test->operands[1]))
      return nullptr;
    term = guard->operands[2];
  }
  term = match<arith::TruncFOp, arith::FPToSIOp>(term);
  if (!term)
    return nullptr;
  for (const Term *inner = term->operands.front(); inner != term;) {
    term = inner;
    inner = skipBound(inner, /*isLower=*/false,
                      [&](double x) { return x >= limit; });
    inner = skipBound(inner, /*isLower=*/true,
                      [&](double x) { return x <= -limit; });
    if (const Term *whole =
            isRounded ? nullptr
                      : match<math::RoundEvenOp, math::RoundOp>(inner)) {
      inner = whole->operands.front();
      isRounded = true;
    }
  }
  return isRounded ? term : nullptr;
}

/// The amax from which `scale` is computed; null if it is not amax / limit.
const Term *Matcher::matchScale(const Term *scale) {
  double limit = getRange(getElementTypeOrSelf(tensor)).second;
  auto skipFloor = [&](const Term *term) {
    return skipBound(term, /*isLower=*/true,
                     [](double floor) { return floor <= kHighestFloor; });
  };
  scale = skipFloor(scale);
  const Term *amax =
      skipNumber<arith::DivFOp>(scale, [&](double x) { return x == limit; });
  if (amax == scale)
    amax = skipNumber<arith::MulFOp>(
        scale, [&](double x) { return std::abs(x * limit - 1) < 1e-6; });
  return amax == scale ? nullptr : skipFloor(amax);
}

/// The blocks that these dimensions span, in a matrix with rows of `k`; null if
/// they are none of ours.
BlockAttr Matcher::findBlock(ArrayRef<unsigned> reduced, int64_t k) {
  ArrayRef<int64_t> shape = getTensorType(tensor).getShape();
  int64_t rank = llvm::size(shape), rows = 1, columns = shape.back();
  bool isSplit =
      rank > 2 && columns > 0 && columns != k && shape[rank - 2] * columns == k;
  if (llvm::size(reduced) == rank)
    return BlockAttr::get(tensor.getContext(), kWholeExtent, kWholeExtent);
  if (reduced.back() != rank - 1 || (!isSplit && columns != k))
    return nullptr;
  if (isSplit && rank == 4 && reduced == ArrayRef<unsigned>{1, 3})
    rows = shape[1];
  else if (reduced.size() != 1)
    return nullptr;
  auto isLegal = [](int64_t size) {
    return llvm::is_contained({32, 64, 128}, size);
  };
  if (isSplit && !(isLegal(columns) && (rows == 1 || isLegal(rows))))
    return nullptr;
  return BlockAttr::get(tensor.getContext(), rows,
                        isSplit ? columns : kWholeExtent);
}

/// Whether the two elements have the same position in their tensors.
static bool isInOrder(const Access &x, const Access &y) {
  AffineExpr distance = getAffineConstantExpr(0, x.source.getContext());
  for (auto [element, sign] : {std::pair(&x, 1), std::pair(&y, -1)}) {
    ArrayRef<int64_t> shape = getTensorType(element->source).getShape();
    if (ShapedType::isDynamicShape(shape.drop_front()))
      return x.indices == y.indices;
    distance = distance + linearize(x.source.getContext(), element->indices,
                                    computeSuffixProduct(shape)) *
                              sign;
  }
  return simplifyIndex(distance) == 0;
}

/// cast(x / scale), where the scale is each block's amax over the type's limit.
Value Matcher::raiseQuantizer(ImplicitLocOpBuilder &b) {
  const Term *quotient =
      match<arith::DivFOp>(skipRounding(terms.read(tensor, indices)));
  const Term *peak = quotient ? matchScale(quotient->operands[1]) : nullptr;
  std::optional<Reduced> amax =
      peak ? matchReduction<arith::MaximumFOp, arith::MaxNumFOp>(peak,
                                                                 kHighestFloor)
           : std::nullopt;
  const Term *magnitude = amax ? match<math::AbsFOp>(amax->element) : nullptr;
  if (!magnitude)
    return nullptr;
  const Term *x = findHolder(quotient->operands[0]),
             *scale = findHolder(quotient->operands[1]);
  if (!x || !scale || x != findHolder(magnitude->operands[0]) ||
      !isResultElement(x->type) || !scale->type.isF32() ||
      x->element.indices.size() < 2 ||
      !isInOrder(x->element, {tensor, indices}))
    return nullptr;
  BlockAttr block = findBlock(
      amax->dimensions, getTensorType(x->element.source).getShape().back());
  Value oldScales = scale->element.source;
  if (!block || llvm::any_of(amax->dimensions, [&](unsigned dimension) {
        return llvm::any_of(scale->element.indices, [&](AffineExpr index) {
          return index.isFunctionOfDim(dimension);
        });
      }))
    return nullptr;

  // The scales may be used before the cast, but not before they are computed.
  b.setInsertionPointAfterValue(oldScales);
  Value source = buildWithRank(b, x->element.source, 2);
  SmallVector<OpFoldResult> sizes = buildSizes(b, source);
  Value data = tensor::EmptyOp::create(b, sizes, getElementTypeOrSelf(tensor));
  for (auto [size, span] :
       llvm::zip(sizes, std::array{block.getRows(), block.getK()}))
    if (span != 1)
      size = span == kWholeExtent
                 ? OpFoldResult(b.getIndexAttr(1))
                 : getAsOpFoldResult(b.createOrFold<arith::DivUIOp>(
                       getValueOrCreateConstantIndexOp(b, b.getLoc(), size),
                       arith::ConstantIndexOp::create(b, span)));
  Value scales = tensor::EmptyOp::create(b, sizes, b.getF32Type());
  QuantizeOp::Properties properties;
  properties.operandSegmentSizes = {1, 0, 0, 1, 1, 0};
  properties.block = block;
  auto quantizer =
      QuantizeOp::create(b, TypeRange{data.getType(), scales.getType()},
                         ValueRange{source, data, scales}, properties);
  scales = buildReshape(b, quantizer->getResult(1), oldScales);
  b.setInsertionPointAfterValue(tensor);
  data = buildReshape(b, quantizer->getResult(0), tensor);
  if (!scales || !data)
    return nullptr;
  oldScales.replaceAllUsesWith(scales);
  return data;
}

void fp8gemm::raiseIdioms(ModuleOp module) {
  SetVector<Block *> blocks;
  module.walk([&](linalg::LinalgOp op) {
    if (op.getNumReductionLoops() != 0 && op.getNumDpsInputs() == 1)
      blocks.insert(op->getBlock());
  });
  for (Block *block : blocks) {
    bool hasRaised = false;
    for (Operation *op : llvm::to_vector(llvm::make_pointer_range(*block))) {
      if (!isElementwise(op) || op->getNumResults() != 1 ||
          getTensorType(op->getResult(0)).getRank() > 4)
        continue;
      Value tensor = op->getResult(0);
      ImplicitLocOpBuilder b(op->getLoc(), op);
      Value raised = isQuantizedElement(getElementTypeOrSelf(tensor))
                         ? Matcher(tensor).raiseQuantizer(b)
                         : Matcher(tensor).raiseSoftmax(b);
      if (raised)
        tensor.replaceAllUsesWith(raised);
      hasRaised |= raised != nullptr;
    }
    if (hasRaised)
      eraseUnusedOps(*block);
  }
}
