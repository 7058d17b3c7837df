//===- Terms.cpp - One element of a tensor, symbolically ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Terms.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::fp8gemm;

using IndexList = SmallVector<AffineExpr>;

static constexpr unsigned kIndexCount = 5;

Indices::Indices(MLIRContext *context, int64_t rank)
    : g(rank == 3 ? getAffineDimExpr(0, context) : nullptr),
      m(getAffineDimExpr(rank - 2, context)),
      n(getAffineDimExpr(rank - 1, context)),
      k(getAffineDimExpr(rank, context)),
      half(getAffineSymbolExpr(0, context)) {}

IndexList Indices::of(AffineExpr row, AffineExpr column) const {
  return g ? IndexList{g, row, column} : IndexList{row, column};
}

IndexList Indices::ofOperand(int side) const {
  return side == 1 && group ? IndexList{group, n, k} : of(side == 0 ? m : n, k);
}

bool Indices::isFunctionOfK(ArrayRef<AffineExpr> indices) const {
  auto reads = [&](AffineExpr loop) {
    return loop && llvm::any_of(indices, [&](AffineExpr index) {
             return index.isFunctionOfDim(
                 cast<AffineDimExpr>(loop).getPosition());
           });
  };
  return reads(k) || reads(group);
}

AffineExpr fp8gemm::simplifyIndex(AffineExpr index) {
  return simplifyAffineExpr(index, kIndexCount, /*numSymbols=*/1);
}

bool fp8gemm::isElementwise(Operation *op) {
  if (auto structured = dyn_cast<linalg::LinalgOp>(op))
    return structured.hasPureTensorSemantics() &&
           structured.getNumReductionLoops() == 0 && isMemoryEffectFree(op);
  return OpTrait::hasElementwiseMappableTraits(op) && isMemoryEffectFree(op) &&
         op->getNumResults() == 1 &&
         isa<RankedTensorType>(op->getResultTypes()[0]);
}

bool fp8gemm::splitsColumns(Operation *op) {
  if (auto expand = dyn_cast<tensor::ExpandShapeOp>(op)) {
    int64_t rank = expand.getSrcType().getRank();
    return rank > 0 && expand.getResultType().getRank() == rank + 1 &&
           expand.getReassociationIndices().back().size() == 2 &&
           expand.getResultType().getDimSize(rank - 1) == 2;
  }
  auto slice = dyn_cast<tensor::ExtractSliceOp>(op);
  int64_t last = slice ? slice.getSourceType().getRank() - 1 : -1;
  if (last < 0 || slice.getType().getRank() != last + 1 ||
      !slice.hasUnitStride())
    return false;
  int64_t width = slice.getStaticSizes()[last];
  return width > 0 && slice.getSourceType().getDimSize(last) == 2 * width &&
         llvm::is_contained({int64_t{0}, width},
                            slice.getStaticOffsets()[last]) &&
         llvm::all_of(llvm::seq(last), [&](int64_t i) {
           return slice.getStaticOffsets()[i] == 0 &&
                  haveSameSize(slice, slice.getSource(), i);
         });
}

static std::optional<IndexList> readHalf(Operation *op, IndexList indices) {
  AffineExpr half = getAffineSymbolExpr(0, op->getContext());
  if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op)) {
    if (slice.getStaticOffsets().back() != 0)
      indices.back() = indices.back() + half;
    return indices;
  }
  AffineExpr column = indices.pop_back_val();
  if (!isa<AffineConstantExpr>(indices.back()))
    return std::nullopt;
  indices.back() = column + half * indices.back();
  return indices;
}

static std::optional<IndexList> joinIndices(tensor::ExpandShapeOp op,
                                            ArrayRef<AffineExpr> indices) {
  IndexList result;
  for (const ReassociationIndices &group : op.getReassociationIndices()) {
    AffineExpr sum = getAffineConstantExpr(0, op.getContext());
    for (int64_t i : group) {
      int64_t size = op.getResultType().getDimSize(i);
      // Part of the source would pass for all of it.
      if (isa<AffineConstantExpr>(indices[i]) && size != 1)
        return std::nullopt;
      if (sum != 0 && ShapedType::isDynamic(size))
        return std::nullopt;
      sum = sum == 0 ? indices[i] : sum * size + indices[i];
    }
    result.push_back(sum);
  }
  return result;
}

static std::optional<IndexList> splitIndices(tensor::CollapseShapeOp op,
                                             ArrayRef<AffineExpr> indices) {
  ArrayRef<int64_t> sizes = op.getSrcType().getShape();
  IndexList result(sizes.size(), getAffineConstantExpr(0, op.getContext()));
  for (auto [group, index] : llvm::zip(op.getReassociationIndices(), indices)) {
    auto parts =
        llvm::filter_to_vector(group, [&](int64_t i) { return sizes[i] != 1; });
    AffineExpr rest = index;
    for (; parts.size() > 1; parts.pop_back()) {
      int64_t size = sizes[parts.back()];
      if (size <= 0)
        return std::nullopt;
      result[parts.back()] = rest % size;
      rest = rest.floorDiv(size);
    }
    result[parts.empty() ? group.front() : parts.front()] = rest;
  }
  return result;
}

/// The indices in `to` of the element at `indices` in `from`, where each size
/// divides the other's or is divided by it. Going through one linear index
/// would forget that each part of it is less than its size.
static std::optional<IndexList> regroup(ArrayRef<AffineExpr> indices,
                                        RankedTensorType from,
                                        RankedTensorType to) {
  if (!from.hasStaticShape() || !to.hasStaticShape() ||
      from.getNumElements() == 0)
    return std::nullopt;
  SmallVector<std::pair<AffineExpr, int64_t>> digits;
  for (auto [index, size] : llvm::zip(indices, from.getShape())) {
    if (size != 1 && isa<AffineConstantExpr>(index))
      return std::nullopt;
    if (size != 1)
      digits.emplace_back(index, size);
  }
  IndexList result(to.getRank(), getAffineConstantExpr(0, to.getContext()));
  for (auto [index, size] : llvm::reverse(llvm::zip(result, to.getShape())))
    for (int64_t place = 1; place < size;) {
      auto [digit, radix] = digits.pop_back_val();
      int64_t taken = std::min(radix, size / place);
      if (radix % taken != 0 || size / place % taken != 0)
        return std::nullopt;
      if (taken < radix)
        digits.emplace_back(digit.floorDiv(taken), radix / taken);
      index = index + (taken < radix ? digit % taken : digit) * place;
      place *= taken;
    }
  return result;
}

const Term *Terms::read(Value source, ArrayRef<AffineExpr> indices) {
  Type type = indices.empty() && !isa<RankedTensorType>(source.getType())
                  ? source.getType()
                  : getElementTypeOrSelf(source);
  if (Attribute constant; matchPattern(source, m_Constant(&constant))) {
    if (auto splat = dyn_cast<SplatElementsAttr>(constant))
      constant = splat.getSplatValue<Attribute>();
    if (isa<FloatAttr, IntegerAttr>(constant))
      return add({type, {}, cast<TypedAttr>(constant)});
  }
  if (auto extract = source.getDefiningOp<tensor::ExtractOp>();
      extract && llvm::all_of(extract.getTensor().getType().getShape(),
                              [](int64_t size) { return size == 1; }))
    return read(extract.getTensor(),
                IndexList(extract.getIndices().size(),
                          getAffineConstantExpr(0, source.getContext())));

  IndexList simple = llvm::map_to_vector(indices, simplifyIndex);
  SmallVector<const Term *> &known = elements[source];
  for (const Term *term : known)
    if (term->element.indices == simple)
      return term;
  return known.emplace_back(add({type, {source, simple}}));
}

/// With a remainder, a loop may end before a tensor does and nothing shows it.
static bool hasRemainder(AffineMap map) {
  return llvm::any_of(map.getResults(), [](AffineExpr index) {
    return index
        .walk([](AffineExpr part) {
          return part.getKind() == AffineExprKind::Mod ? WalkResult::interrupt()
                                                       : WalkResult::advance();
        })
        .wasInterrupted();
  });
}

/// torch-mlir writes Python's numbers as f64, and rounds them where they are
/// used.
static TypedAttr foldTruncation(Operation &op) {
  auto truncation = dyn_cast<arith::TruncFOp>(op);
  APFloat number(0.0);
  if (!truncation || truncation.getRoundingmode() ||
      !truncation.getIn().getType().isF64() ||
      !matchPattern(truncation.getIn(), m_ConstantFloat(&number)))
    return nullptr;
  return FloatAttr::get(truncation.getType(), number.convertToDouble());
}

std::optional<Definition> Terms::evaluate(linalg::LinalgOp op,
                                          ArrayRef<AffineExpr> loops,
                                          unsigned result) {
  Definition definition;
  DenseMap<Value, const Term *> scalars;
  Block &body = *op.getBlock();
  for (auto [operand, argument] :
       llvm::zip(op.getOpOperandsMatchingBBargs(), body.getArguments())) {
    if (argument.use_empty())
      continue;
    AffineMap map = op.getMatchingIndexingMap(operand);
    if (map.getNumSymbols() != 0 || hasRemainder(map))
      return std::nullopt;
    IndexList indices =
        llvm::map_to_vector(map.getResults(), [&](AffineExpr index) {
          return index.replaceDims(loops);
        });
    scalars[argument] =
        definition.steps.emplace_back(read(operand->get(), indices));
  }

  auto lookup = [&](Value value) {
    const Term *term = scalars.lookup(value);
    return term ? term : read(value);
  };
  for (Operation &scalar : body.without_terminator()) {
    for (Value value : scalar.getResults()) {
      const Term *term =
          matchPattern(value, m_Constant()) && value.getType().isIntOrFloat()
              ? read(value)
              : nullptr;
      if (TypedAttr narrowed = foldTruncation(scalar))
        term = add({value.getType(), {}, narrowed});
      else if (auto index = dyn_cast<linalg::IndexOp>(scalar))
        term = add(
            {value.getType(), {nullptr, {loops[index.getDim()]}}, {}, &scalar});
      else if (!term || !term->constant)
        term = add({value.getType(),
                    {},
                    {},
                    &scalar,
                    llvm::map_to_vector<2>(scalar.getOperands(), lookup)});
      scalars[value] = definition.steps.emplace_back(term);
    }
  }
  definition.result = lookup(body.getTerminator()->getOperand(result));
  return definition;
}

std::optional<Definition> Terms::define(const Term &term) {
  const auto &[source, indices] = term.element;
  Operation *op = source ? source.getDefiningOp() : nullptr;
  if (!op || !isa<RankedTensorType>(source.getType()))
    return std::nullopt;

  if (auto structured = dyn_cast<linalg::LinalgOp>(op)) {
    auto result = cast<OpResult>(source);
    AffineMap map = structured.getIndexingMapMatchingResult(result);
    if (!isElementwise(op) || !map.isPermutation())
      return std::nullopt;
    IndexList loops(indices.size());
    for (auto [i, index] : llvm::enumerate(indices))
      loops[map.getDimPosition(i)] = index;
    return evaluate(structured, loops, result.getResultNumber());
  }
  if (isElementwise(op)) {
    Term mapped{term.type, {}, {}, op};
    for (Value operand : op->getOperands())
      mapped.operands.push_back(isa<TensorType>(operand.getType())
                                    ? read(operand, term.element.indices)
                                    : read(operand));
    return Definition{{}, add(mapped)};
  }

  if (isa<tensor::ExpandShapeOp>(op) && !llvm::is_contained(halves, op))
    if (auto collapse =
            op->getOperand(0).getDefiningOp<tensor::CollapseShapeOp>())
      if (auto at =
              regroup(indices, getTensorType(source), collapse.getSrcType()))
        return Definition{{}, read(collapse.getSrc(), *at)};
  std::optional<IndexList> moved;
  if (llvm::is_contained(halves, op))
    moved = readHalf(op, indices);
  else if (auto expand = dyn_cast<tensor::ExpandShapeOp>(op))
    moved = joinIndices(expand, indices);
  else if (auto collapse = dyn_cast<tensor::CollapseShapeOp>(op))
    moved = splitIndices(collapse, indices);
  else if (isa<tensor::SplatOp>(op))
    moved.emplace();
  else if (isa<tensor::CastOp>(op) &&
           isa<RankedTensorType>(op->getOperand(0).getType()))
    moved = indices;
  if (!moved)
    return std::nullopt;
  return Definition{{}, read(op->getOperand(0), *moved)};
}

const Term *Terms::skipMoves(const Term *term) {
  std::optional<Definition> definition = define(*term);
  return definition && !definition->result->op ? skipMoves(definition->result)
                                               : term;
}

const Term *Terms::findOrigin(const Term *term, const Term **holder) {
  while (true) {
    if (holder && term->element.source)
      *holder = term;
    if (isa_and_present<arith::ExtFOp>(term->op))
      term = term->operands.front();
    else if (std::optional<Definition> definition = define(*term))
      term = definition->result;
    else
      return term;
  }
}

bool fp8gemm::isZero(const Term *term, Terms &terms) {
  while (!term->constant) {
    std::optional<Definition> definition = terms.define(*term);
    if (definition)
      term = definition->result;
    else if (isa_and_present<arith::ExtFOp, arith::ExtSIOp, arith::SIToFPOp,
                             arith::TruncFOp>(term->op) &&
             !isa<Float8E8M0FNUType>(term->type))
      term = term->operands.front();
    else
      return false;
  }
  if (auto real = dyn_cast<FloatAttr>(term->constant))
    return real.getValue().isZero();
  return cast<IntegerAttr>(term->constant).getValue().isZero();
}
