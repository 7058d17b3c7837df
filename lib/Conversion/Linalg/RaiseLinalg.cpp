//===- RaiseLinalg.cpp - From a contraction to a matmul -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Factors.h"
#include "Fusion.h"
#include "Hints.h"
#include "Idioms.h"
#include "MatrixView.h"
#include "Outlining.h"
#include "Ragged.h"
#include "fp8gemm/Conversion/Linalg/Passes.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_RAISELINALGPASS
#include "fp8gemm/Conversion/Linalg/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
/// The factors of a contraction, by what they become.
struct Roles {
  std::array<std::optional<MatrixView>, 2> data;
  std::array<std::optional<ScaleView>, 2> scales;
  /// Those that are constant along K and no operand's scale.
  Factors others;
};
} // namespace

static LogicalResult checkSum(linalg::LinalgOp op, Refusal &refuse) {
  if (!op.hasPureTensorSemantics() || !isMemoryEffectFree(op))
    return refuse("it works on memory, and fp8gemm.matmul on tensors");
  if (op->getNumResults() != 1)
    return refuse("it has more than one result");
  RankedTensorType type = getTensorType(op->getResult(0));
  AffineMap map = op.getMatchingIndexingMap(op.getDpsInitOperand(0));
  if (type.getRank() < 2 || type.getRank() > 3 ||
      !map.isProjectedPermutation() ||
      op.getNumParallelLoops() != type.getRank() ||
      llvm::any_of(llvm::seq(map.getNumResults()), [&](unsigned i) {
        return op.getIteratorTypesArray()[map.getDimPosition(i)] ==
               utils::IteratorType::reduction;
      }))
    return refuse("its result is not a matrix or a batch of matrices");
  if (op.getNumReductionLoops() > 2)
    return refuse("it sums over more than two loops");

  Block &body = *op.getBlock();
  Value sum = body.getArguments().back();
  Operation *add = body.getTerminator()->getOperand(0).getDefiningOp();
  if (!isa_and_present<arith::AddFOp, arith::AddIOp>(add) || !sum.hasOneUse() ||
      *sum.user_begin() != add)
    return refuse("its body does not add a product to the result");
  if (!isResultElement(sum.getType()) && !sum.getType().isSignlessInteger(32))
    return refuse("it sums in {0}, and fp8gemm in f32 or i32: sum in one of "
                  "those, and convert afterwards",
                  sum.getType());
  return success();
}

/// Each way to read the loops as a matmul's indices. Of two reductions, either
/// may be the one within a block of K.
static SmallVector<SmallVector<AffineExpr>> listReadings(linalg::LinalgOp op,
                                                         const Indices &at) {
  SmallVector<AffineExpr> loops(op.getNumLoops(), at.k);
  AffineMap map = op.getMatchingIndexingMap(op.getDpsInitOperand(0));
  for (auto [i, index] : llvm::enumerate(at.ofResult()))
    loops[map.getDimPosition(i)] = index;
  SmallVector<unsigned> sums;
  op.getReductionDims(sums);
  if (sums.size() == 1)
    return {loops};

  SmallVector<SmallVector<AffineExpr>> readings;
  for (auto [outer, inner] :
       {std::pair(sums[0], sums[1]), std::pair(sums[1], sums[0])}) {
    int64_t block = op.getStaticLoopRanges()[inner];
    if (block <= 0)
      continue;
    loops[outer] = at.k.floorDiv(block);
    loops[inner] = at.k % block;
    readings.push_back(loops);
  }
  return readings;
}

static FailureOr<Roles> assignRoles(const Factors &factors, const Indices &at,
                                    Refusal &refuse) {
  Roles roles;
  // Each scale, with the side of the data that it follows.
  SmallVector<std::pair<const Term *, int>> scales;
  int latest = 0;
  for (const Term *factor : factors) {
    std::optional<int> side = findSide(*factor, at);
    if (!side) {
      scales.emplace_back(factor, latest);
      continue;
    }
    if (roles.data[*side])
      return refuse("it has two matrices on one side");
    roles.data[*side] = MatrixView::match(factor->element, at.ofOperand(*side));
    latest = *side;
  }
  if (!roles.data[0] || !roles.data[1])
    return refuse("it does not multiply two matrices of 8 or 16 bits");

  // Those that change along K have nowhere else to go, so they choose first.
  for (bool alongK : {true, false}) {
    for (auto [scale, nearest] : scales) {
      if (at.isFunctionOfK(scale->element.indices) != alongK)
        continue;
      bool isPlaced = false;
      for (int side : {nearest, 1 - nearest}) {
        Refusal ignored;
        FailureOr<ScaleView> view = ScaleView::match(*scale, at, side, ignored);
        if (!isPlaced && !roles.scales[side] && succeeded(view) &&
            isQuantizedElement(roles.data[side]->getElementType())) {
          roles.scales[side] = *view;
          isPlaced = true;
        }
      }
      if (!isPlaced && alongK)
        return refuse("an operand has two scales that change along K, or has "
                      "one and 16 bits");
      if (!isPlaced)
        roles.others.push_back(scale);
    }
  }
  return roles;
}

static FailureOr<Roles> findRoles(linalg::LinalgOp op, Terms &terms,
                                  const Indices &at, Refusal &refuse) {
  refuse.reason = "K is split into blocks of a dynamic size";
  Refusal later;
  Refusal *current = &refuse;
  for (ArrayRef<AffineExpr> loops : listReadings(op, at)) {
    // The first reading is the usual one, so its reason is the one to give.
    Refusal &why = *std::exchange(current, &later);
    std::optional<Definition> sum = terms.evaluate(op, loops, /*result=*/0);
    if (!sum)
      return refuse("an indexing map has a remainder");
    bool startsWithSum =
        sum->result->op->getOperand(0) == op.getBlock()->getArguments().back();
    FailureOr<Factors> factors = factorize(
        *sum->result->operands[startsWithSum ? 1 : 0], terms, at, why);
    if (failed(factors))
      continue;
    if (FailureOr<Roles> roles = assignRoles(*factors, at, why);
        succeeded(roles))
      return roles;
  }
  return failure();
}

static FailureOr<Roles> findRoles(const RaggedProduct &product, Terms &terms,
                                  const Indices &at, Refusal &refuse) {
  Factors factors;
  for (const Term *operand : product.operands) {
    FailureOr<Factors> part = factorize(*operand, terms, at, refuse);
    if (failed(part))
      return failure();
    factors.append(*part);
  }
  return assignRoles(factors, at, refuse);
}

/// `product` times `factors`, plus `init` if it `adds`, in linalg.
static Value buildRemainder(ImplicitLocOpBuilder &b, Value product,
                            const Factors &factors, Value init, bool adds) {
  SmallVector<Access> inputs = {accessInOrder(product)};
  for (const Term *factor : factors)
    inputs.push_back(
        factor->constant
            ? Access{arith::ConstantOp::create(b, factor->constant), {}}
            : factor->element);
  return buildGeneric(
      b, inputs,
      accessInOrder(adds || init.getType() != product.getType() ? init
                                                                : product),
      [&](ValueRange elements) {
        Value value = elements.front();
        for (Value factor : elements.drop_front().drop_back())
          value = arith::MulFOp::create(b, value, widen(b, factor));
        if (adds)
          value = arith::AddFOp::create(b, value, widen(b, elements.back()));
        Type type = elements.back().getType();
        return type.isF32() ? value : arith::TruncFOp::create(b, type, value);
      });
}

/// `littered` gets the block if the masks of a `ragged_dot` are left in it.
static FailureOr<MatmulOp>
raise(linalg::LinalgOp op, SetVector<Block *> &littered, Refusal &refuse) {
  if (failed(checkSum(op, refuse)))
    return failure();
  Value init = op.getDpsInits().front();
  Type element = getElementTypeOrSelf(init);
  Indices at(op.getContext(), getTensorType(init).getRank());
  Terms terms;
  Indices grouped = at;
  grouped.group = getAffineDimExpr(3, op.getContext());
  std::optional<RaggedProduct> ragged = matchRagged(op, terms, grouped);
  FailureOr<Roles> roles = ragged ? findRoles(*ragged, terms, grouped, refuse)
                                  : findRoles(op, terms, at, refuse);
  MatmulOp::Properties properties;
  if (failed(roles) || failed(restoreHints(op, properties, refuse)))
    return failure();

  // A start that is computed, such as a broadcast bias, suits the epilogue.
  const Term *start = terms.read(init, at.ofResult());
  bool adds = !isZero(start, terms);
  bool isComputed = start->constant || (init.getDefiningOp() &&
                                        isElementwise(init.getDefiningOp()));
  bool addsLater = adds && isResultElement(element) &&
                   (isComputed || !roles->others.empty());
  ImplicitLocOpBuilder b(op.getLoc(), op);
  // What is still to be multiplied or added must not be rounded first.
  Type sum = element.isInteger() || (!addsLater && roles->others.empty())
                 ? element
                 : b.getF32Type();
  Value destination = addsLater || sum != element ? nullptr
                      : adds                      ? init
                                                  : findDestination(init);
  if (!destination)
    destination = buildEmptyLike(b, init, sum);
  if (adds && !addsLater)
    properties.accumulate = b.getUnitAttr();
  else if (ragged)
    properties.zero_padding = true;
  for (auto [data, layout] : llvm::zip(
           roles->data, std::array{&properties.a_layout, &properties.b_layout}))
    if (data->isByColumns())
      *layout = LayoutAttr::get(b.getContext(), Layout::Columns);

  properties.operandSegmentSizes = {1, 0, 0, 1, 0, 0, 0, 0, 1, 0};
  SmallVector<Value> operands = {roles->data[0]->build(b),
                                 roles->data[1]->build(b), destination};
  auto matmul = MatmulOp::create(b, TypeRange(destination.getType()), operands,
                                 properties);
  if (ragged) {
    matmul.setGrouping(Grouping::Counts);
    matmul.getGroupValuesMutable().assign(ragged->counts);
  }
  b.setInsertionPoint(matmul);
  for (const std::optional<ScaleView> &scale : roles->scales)
    if (scale)
      scale->attach(b, matmul);
  if (failed(verifyOrErase(matmul, refuse)))
    return failure();

  b.setInsertionPoint(op);
  Value result = matmul.getResult();
  if (addsLater || !roles->others.empty())
    result = buildRemainder(b, result, roles->others, init, addsLater);
  op->getResult(0).replaceAllUsesWith(result);
  eraseIfUnused(op);
  if (ragged)
    littered.insert(matmul->getBlock());
  return matmul;
}

namespace {
struct RaiseLinalg : fp8gemm::impl::RaiseLinalgPassBase<RaiseLinalg> {
  void runOnOperation() override {
    raiseCalls(getOperation());
    raiseIdioms(getOperation());

    SmallVector<linalg::LinalgOp> reductions;
    getOperation().walk([&](linalg::LinalgOp op) {
      if (op.getNumReductionLoops() != 0)
        reductions.push_back(op);
    });

    SmallVector<MatmulOp> raised;
    SetVector<Block *> littered;
    for (linalg::LinalgOp op : reductions) {
      Refusal refuse;
      FailureOr<MatmulOp> matmul = raise(op, littered, refuse);
      if (succeeded(matmul))
        raised.push_back(*matmul);
      else if (op.getNumDpsInputs() > 1)
        emitRemark(op.getLoc())
            << "this " << op->getName() << " is left alone: " << refuse.reason;
    }

    // Only now is it known which users dequantize for a later matmul.
    for (MatmulOp matmul : raised)
      fuseUsers(matmul, Reach::Scales);

    for (Block *block : littered)
      eraseUnusedOps(*block);
  }
};
} // namespace
