//===- Ragged.cpp - Recognize ragged_dot ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// JAX spells a `ragged_dot` as one dense matmul. It copies A once for each
// group, zeroes the rows of other groups in each copy, and sums over K and the
// groups.
//
//===----------------------------------------------------------------------===//

#include "Ragged.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// The op that computes `ends` as the running sum of a vector; null if none.
static Operation *findScan(Value ends) {
  Operation *scan = ends.getDefiningOp();
  if (!scan || scan->getName().getStringRef() != "iree_linalg_ext.scan" ||
      ends != scan->getResult(0) || scan->getNumOperands() != 3 ||
      scan->getOperand(0).getType() != ends.getType() ||
      scan->getAttr("inclusive") != BoolAttr::get(ends.getContext(), true) ||
      scan->getNumRegions() != 1 || !scan->getRegion(0).hasOneBlock())
    return nullptr;
  Block &body = scan->getRegion(0).front();
  if (body.getOperations().size() != 2 || !isa<arith::AddIOp>(body.front()))
    return nullptr;
  bool adds = llvm::equal(body.front().getOperands(), body.getArguments()) &&
              llvm::equal(body.back().getOperands(), body.front().getResults());
  return adds ? scan : nullptr;
}

template <typename SliceOp>
static bool covers(SliceOp op, int64_t offset, int64_t size) {
  return op && op.hasUnitStride() &&
         op.getStaticOffsets() == ArrayRef(offset) &&
         op.getStaticSizes() == ArrayRef(size);
}

/// Whether `starts` is a zero, followed by all of `ends` but the last.
static bool isShifted(Value starts, Value ends) {
  int64_t rest = getTensorType(ends).getDimSize(0) - 1;
  auto tail = starts.getDefiningOp<tensor::InsertSliceOp>();
  if (!covers(tail, 1, rest))
    return false;
  auto head = tail.getDest().getDefiningOp<tensor::InsertSliceOp>();
  auto earlier = tail.getSource().getDefiningOp<tensor::ExtractSliceOp>();
  return covers(head, 0, 1) && matchPattern(head.getSource(), m_Zero()) &&
         covers(earlier, 0, rest) && earlier.getSource() == ends;
}

/// The ends of the groups, if `mask` is `starts[group] <= m < ends[group]`.
static Value matchMask(const Term *mask, Terms &terms, const Indices &at) {
  auto isRow = [&](const Term *term) {
    term = terms.findOrigin(term);
    return isa_and_present<arith::IndexCastOp>(term->op) &&
           isa_and_present<linalg::IndexOp>(term->operands[0]->op) &&
           term->operands[0]->element.indices.front() == at.m;
  };
  auto findBound = [&](const Term *test, arith::CmpIPredicate predicate,
                       int side) -> Value {
    test = terms.findOrigin(test);
    auto compare = dyn_cast_if_present<arith::CmpIOp>(test->op);
    if (!compare || compare.getPredicate() != predicate ||
        !isRow(test->operands[1 - side]))
      return nullptr;
    const Access &bound = terms.findOrigin(test->operands[side])->element;
    return bound.indices == ArrayRef(at.group) ? bound.source : nullptr;
  };
  mask = terms.findOrigin(mask);
  if (!isa_and_present<arith::AndIOp>(mask->op))
    return nullptr;
  Value starts = findBound(mask->operands[0], arith::CmpIPredicate::sle, 0);
  Value ends = findBound(mask->operands[1], arith::CmpIPredicate::slt, 1);
  return starts && ends && getTensorType(ends).hasStaticShape() &&
                 isShifted(starts, ends)
             ? ends
             : nullptr;
}

std::optional<RaggedProduct>
fp8gemm::matchRagged(linalg::LinalgOp op, Terms &terms, const Indices &at) {
  auto matmul = dyn_cast<linalg::MatmulOp>(*op);
  if (!matmul || matmul.hasUserDefinedMaps() ||
      matmul.getCast() != linalg::TypeFn::cast_signed)
    return std::nullopt;
  auto a = op->getOperand(0).getDefiningOp<tensor::CollapseShapeOp>();
  auto b = op->getOperand(1).getDefiningOp<tensor::CollapseShapeOp>();
  using Groups = SmallVector<ReassociationIndices, 4>;
  if (!a || !b || a.getReassociationIndices() != Groups{{0}, {1, 2}} ||
      b.getReassociationIndices() != Groups{{0, 1}, {2}} ||
      a.getSrcType().getShape().drop_front() !=
          b.getSrcType().getShape().drop_back())
    return std::nullopt;

  for (auto [outer, inner] :
       {std::pair(at.k, at.group), std::pair(at.group, at.k)}) {
    const Term *select =
        terms.findOrigin(terms.read(a.getSrc(), {at.m, outer, inner}));
    if (!isa_and_present<arith::SelectOp>(select->op) ||
        !isZero(select->operands[2], terms))
      continue;
    Value ends = matchMask(select->operands[0], terms, at);
    if (Operation *scan = ends ? findScan(ends) : nullptr)
      return RaggedProduct{
          scan->getOperand(0),
          {select->operands[1], terms.read(b.getSrc(), {outer, inner, at.n})}};
  }
  return std::nullopt;
}
