//===- MatrixView.cpp - A tensor as a matmul's operand --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "MatrixView.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// `index` as an expression and the constant that it is divided by.
static std::pair<AffineExpr, int64_t> splitQuotient(AffineExpr index) {
  int64_t divisor = 1;
  while (index.getKind() == AffineExprKind::FloorDiv) {
    auto quotient = cast<AffineBinaryOpExpr>(index);
    auto constant = dyn_cast<AffineConstantExpr>(quotient.getRHS());
    if (!constant || constant.getValue() < 1 ||
        constant.getValue() > kMaxExtent / divisor)
      break;
    divisor *= constant.getValue();
    index = quotient.getLHS();
  }
  return {index, divisor};
}

static bool isEqual(AffineExpr x, AffineExpr y) {
  return simplifyIndex(x - y) == 0;
}

std::optional<MatrixView> MatrixView::match(const Access &element,
                                            ArrayRef<AffineExpr> axes) {
  MatrixView view;
  view.source = element.source;
  view.spans.assign(axes.size(), kWholeExtent);
  for (auto [i, index] : llvm::enumerate(element.indices)) {
    int64_t size = getTensorType(element.source).getDimSize(i);
    int64_t previous = i == 0 ? kUnit : view.axisOfDimension.back();
    if (index == 0 && size == 1) {
      view.axisOfDimension.push_back(kUnit);
    } else if (previous != kUnit && size > 0 &&
               view.spans[previous] % size == 0 &&
               isEqual(index,
                       axes[previous].floorDiv(view.spans[previous] / size) %
                           size)) {
      // A later dimension of an axis that is split.
      view.axisOfDimension.push_back(previous);
      view.spans[previous] /= size;
    } else {
      auto [dividend, divisor] = splitQuotient(index);
      size_t axis = llvm::find(axes, dividend) - axes.begin();
      if (axis == axes.size() || view.spans[axis] != kWholeExtent)
        return std::nullopt;
      view.axisOfDimension.push_back(axis);
      view.spans[axis] = divisor;
    }
  }
  return view;
}

bool MatrixView::isFull() const {
  return llvm::all_of(spans, [](int64_t span) { return span == 1; });
}

bool MatrixView::isFullOrBroadcast() const {
  return llvm::all_of(
      spans, [](int64_t span) { return span == 1 || span == kWholeExtent; });
}

bool MatrixView::isByColumns() const {
  for (int64_t axis : llvm::reverse(axisOfDimension))
    if (axis != kUnit)
      return axis + 1 != llvm::size(spans);
  return false;
}

/// Joins each run of equal labels, and each `filler`, to one group.
static SmallVector<ReassociationIndices> groupRuns(ArrayRef<int64_t> labels,
                                                   int64_t filler) {
  SmallVector<ReassociationIndices> groups(1);
  int64_t current = filler;
  for (auto [i, label] : llvm::enumerate(labels)) {
    if (label != filler && label != current) {
      if (current != filler)
        groups.emplace_back();
      current = label;
    }
    groups.back().push_back(i);
  }
  if (current == filler)
    groups.clear();
  return groups;
}

Value MatrixView::build(ImplicitLocOpBuilder &b) const {
  Type element = getElementTypeOrSelf(source);
  if (!isa<RankedTensorType>(source.getType()))
    return tensor::FromElementsOp::create(
        b,
        RankedTensorType::get(SmallVector<int64_t>(spans.size(), 1), element),
        source);
  SmallVector<int64_t> wanted;
  for (auto [axis, span] : llvm::enumerate(spans))
    wanted.push_back(span == kWholeExtent ? kUnit : static_cast<int64_t>(axis));
  if (wanted == axisOfDimension)
    return source;

  Value tensor = source;
  SmallVector<int64_t> order = axisOfDimension;
  llvm::erase(order, kUnit);
  order.erase(llvm::unique(order), order.end());
  if (order.size() != axisOfDimension.size())
    tensor = tensor::CollapseShapeOp::create(b, tensor,
                                             groupRuns(axisOfDimension, kUnit));

  if (!llvm::is_sorted(order)) {
    auto permutation = llvm::to_vector(llvm::seq<int64_t>(order.size()));
    llvm::sort(permutation,
               [&](int64_t x, int64_t y) { return order[x] < order[y]; });
    auto sizes = llvm::map_to_vector(
        permutation, [&](int64_t i) { return buildSize(b, tensor, i); });
    tensor =
        linalg::TransposeOp::create(
            b, tensor, tensor::EmptyOp::create(b, sizes, element), permutation)
            ->getResult(0);
  }
  if (order.size() == wanted.size())
    return tensor;

  SmallVector<OpFoldResult> sizes;
  SmallVector<int64_t> shape;
  int64_t next = 0;
  for (int64_t axis : wanted) {
    shape.push_back(axis == kUnit ? 1 : getTensorType(tensor).getDimSize(next));
    sizes.push_back(axis == kUnit ? b.getIndexAttr(1)
                                  : buildSize(b, tensor, next++));
  }
  return tensor::ExpandShapeOp::create(b, RankedTensorType::get(shape, element),
                                       tensor, groupRuns(wanted, kUnit), sizes);
}

FailureOr<ScaleView> ScaleView::match(const Term &scale, const Indices &indices,
                                      int side, Refusal &refuse) {
  if (!scale.element.source || !isScaleElement(scale.type))
    return refuse("a scale must hold f32, bf16 or f8E8M0FNU, but holds {0}",
                  scale.type);
  SmallVector<AffineExpr> axes = indices.ofOperand(side);
  std::optional<MatrixView> view = MatrixView::match(scale.element, axes);
  if (!view)
    return refuse("a scale is not indexed by blocks of one operand");
  if (axes.size() == 3 && view->getSpan(0) != 1)
    return refuse("in a batch, each matrix needs scales of its own");

  BlockAttr block;
  MLIRContext *context = scale.type.getContext();
  if (failed(refuse.capture(context, [&] {
        block = BlockAttr::getChecked(
            [&] { return emitError(UnknownLoc::get(context)); }, context,
            view->getSpan(axes.size() - 2), view->getSpan(axes.size() - 1));
        return success(block != nullptr);
      })))
    return failure();
  return ScaleView{*view, block, side};
}

void ScaleView::attach(ImplicitLocOpBuilder &b, MatmulOp op) const {
  (side == 0 ? op.getAScaleMutable() : op.getBScaleMutable())
      .assign(view.build(b));
  (side == 0 ? op.getProperties().a_block : op.getProperties().b_block) = block;
}
