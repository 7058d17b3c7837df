//===- LowerMatmul.cpp - The meaning of a matmul, in linalg ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Hints.h"
#include "Lowering.h"
#include "Terms.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
/// Builds one op for each step of the definition.
class MatmulLowering {
public:
  MatmulLowering(ImplicitLocOpBuilder &b, MatmulOp op);

  SmallVector<Value> lower();

private:
  SmallVector<Value> computeRows();
  Value gatherRows(Value source, Type element);
  Value scatterRows(Value values, Value init);
  Value findOwners(Value tensor, Axis axis);
  Access accessScale(int side, ArrayRef<AffineExpr> element);
  Value multiply(Value init);
  Value scaleIntegers(Value sums);
  Access accessInput(Value input);
  Value applyEpilogue(Value products);
  Value store(Value values);
  Value keepOtherRows(Value values, Value init);

  Value buildZeros(Value init) {
    return linalg::FillOp::create(b, getZero(b, getElementTypeOrSelf(init)),
                                  init)
        .getResult(0);
  }
  /// Whether the groups divide the rows of a result of rank 2.
  bool isRagged() { return op.getGrouping() && !at.g; }

  ImplicitLocOpBuilder &b;
  MatmulOp op;
  Indices at;
  /// The op's own, or with a scatter new ones that have the product's rows.
  SmallVector<Value> inits;
  /// Dense, and with plain scales.
  std::array<Value, 2> data, scales;
  /// Where groups divide M or K, the group of each row or of each column of A.
  Value owners;
};
} // namespace

MatmulLowering::MatmulLowering(ImplicitLocOpBuilder &b, MatmulOp op)
    : b(b), op(op), at(op.getContext(), op.getInit().getType().getRank()),
      inits(op.getDpsInits()) {
  Value dense = op.getDenseOperand().data;
  auto sizeK = [&] { return buildSize(b, dense, getColumnDimension(dense)); };
  for (auto [side, operand] : llvm::enumerate(op.getMatmulOperands())) {
    data[side] =
        operand.metadata ? decompress(b, operand, sizeK()) : operand.data;
    scales[side] = operand.packed ? nullptr : operand.scale;
    if (operand.packed)
      data[side] = decode(b, operand);
    if (scales[side] && operand.scaleLayout != ScaleLayout::Plain) {
      OpFoldResult rows =
          buildSize(b, operand.data, getRowDimension(operand.data));
      scales[side] = unpackScales(b, operand.getScales(), rows, sizeK());
    }
  }
  if (op.getGather()) {
    data[0] = gatherRows(data[0], getElementTypeOrSelf(data[0]));
    if (scales[0] && op.getABlockAttr().getRows() == 1)
      scales[0] = gatherRows(scales[0], b.getF32Type());
  }
  if (op.getScatter())
    for (Value &init : inits)
      init =
          buildEmptyMatrix(b, init, buildSize(b, op.getScatter(), 0),
                           buildSize(b, init, 1), getElementTypeOrSelf(init));
  if (op.getZeroPadding())
    for (Value &init : inits)
      init = buildZeros(init);
  if (isRagged())
    owners = findOwners(inits[0], Axis::Rows);
  else if (op.getGrouping() == Grouping::AlongK)
    owners = findOwners(op.getA(), Axis::Columns);
}

/// What belongs to no group gets a number that is no group's.
Value MatmulLowering::findOwners(Value tensor, Axis axis) {
  Value values = op.getGroupValues();
  Value empty = tensor::EmptyOp::create(
      b, {buildSize(b, tensor, getDimension(tensor, axis))}, b.getIndexType());
  return generateVector(b, empty, [&](Int position) -> Value {
    if (op.getGrouping() == Grouping::RowIds)
      return convert(b,
                     tensor::ExtractOp::create(b, values, ValueRange{position}),
                     b.getIndexType());
    Int zero = getIndex(b, 0), extent = getExtent(b, tensor, axis);
    auto countPassed = [&](Int group, ValueRange state) -> SmallVector<Value> {
      Int end = findGroupEnd(b, *op.getGrouping(), values, group,
                             Int(b, state[0]), extent);
      return {end, (position < end).select(state[1], group + 1)};
    };
    return buildLoop(b, zero, getSize(b, values, 0), {zero, zero}, countPassed)
        .back();
  });
}

/// The scale of the operand's element with these indices.
Access MatmulLowering::accessScale(int side, ArrayRef<AffineExpr> element) {
  BlockAttr block = op.getMatmulOperands()[side].block;
  Access access = {scales[side], llvm::to_vector(element)};
  for (auto [index, span] :
       llvm::zip(MutableArrayRef(access.indices).take_back(2),
                 std::array{block.getRows(), block.getK()}))
    index = span == kWholeExtent ? b.getAffineConstantExpr(0)
                                 : index.floorDiv(span);
  return access;
}

static Value isOwner(ImplicitLocOpBuilder &b, Value owner, AffineExpr group) {
  return Int(b, owner) ==
         linalg::IndexOp::create(b, cast<AffineDimExpr>(group).getPosition())
             .getResult();
}

Value MatmulLowering::multiply(Value init) {
  // With ragged rows, a further reduction goes through the groups.
  AffineExpr group = isRagged() ? b.getAffineDimExpr(3) : at.g;
  bool sumsIntegers = op.sumsIntegers();
  SmallVector<Access> inputs;
  for (int side : {0, 1}) {
    SmallVector<AffineExpr> element = {side == 0 ? at.m : at.n, at.k};
    if (getTensorType(data[side]).getRank() == 3)
      element.insert(element.begin(), group);
    inputs.push_back({data[side], element});
    if (scales[side] && !sumsIntegers)
      inputs.push_back(accessScale(side, element));
  }
  if (owners)
    inputs.push_back({owners, {isRagged() ? at.m : at.k}});

  Value sums =
      buildGeneric(b, inputs, {init, at.ofResult()}, [&](ValueRange x) {
        auto next = x.begin();
        auto readOperand = [&](Value scale) -> Value {
          if (sumsIntegers)
            return arith::ExtSIOp::create(b, b.getI32Type(), *next++);
          Value value = widen(b, *next++);
          return scale ? arith::MulFOp::create(b, value, widen(b, *next++))
                       : value;
        };
        Value left = readOperand(scales[0]), right = readOperand(scales[1]),
              sum;
        if (sumsIntegers)
          sum = Int(b, x.back()) + Int(b, left) * right;
        else
          sum = arith::AddFOp::create(b, x.back(),
                                      arith::MulFOp::create(b, left, right));
        return owners ? arith::SelectOp::create(b, isOwner(b, *next, group),
                                                sum, x.back())
                      : sum;
      });
  saveHints(op, sums.getDefiningOp());
  return sums;
}

/// One element of `source` for each of the result, from the row's own group.
static Value gatherByOwner(ImplicitLocOpBuilder &b, Access source, Value owners,
                           Value zeros) {
  AffineExpr group = b.getAffineDimExpr(2);
  source.indices.front() = group;
  return buildGeneric(b, {source, accessInOrder(owners)}, accessInOrder(zeros),
                      [&](ValueRange x) -> Value {
                        return arith::SelectOp::create(
                            b, isOwner(b, x[1], group), widen(b, x[0]), x[2]);
                      });
}

Value MatmulLowering::scaleIntegers(Value sums) {
  Value empty = buildEmptyLike(b, sums, b.getF32Type());
  SmallVector<Access> inputs = {accessInOrder(sums)};
  for (int side : {0, 1}) {
    if (!scales[side])
      continue;
    SmallVector<AffineExpr> element = {side == 0 ? at.m : at.n, at.k};
    bool isStack = getTensorType(scales[side]).getRank() == 3;
    if (isStack)
      element.insert(element.begin(), at.g);
    inputs.push_back(accessScale(side, element));
    if (isStack && isRagged())
      inputs.back() = accessInOrder(
          gatherByOwner(b, inputs.back(), owners, buildZeros(empty)));
  }
  return buildGeneric(b, inputs, accessInOrder(empty), [&](ValueRange x) {
    Value value = widen(b, x.front());
    for (Value scale : x.drop_front().drop_back())
      value = arith::MulFOp::create(b, value, widen(b, scale));
    return value;
  });
}

Access MatmulLowering::accessInput(Value input) {
  bool isStack = getTensorType(input).getRank() == 3;
  Access access = {input, {at.m, at.n}};
  for (Axis axis : {Axis::Rows, Axis::Columns})
    if (isBroadcast(input, axis))
      access.indices[getDimension(axis)] = b.getAffineConstantExpr(0);
  if (isStack)
    access.indices.insert(access.indices.begin(), at.g);
  if (!isStack || !isRagged())
    return access;
  Value zeros = buildZeros(buildEmptyLike(b, inits[0], b.getF32Type()));
  return accessInOrder(gatherByOwner(b, access, owners, zeros));
}

/// The products with the gate's columns and the up projection's apart.
static Value splitHalves(ImplicitLocOpBuilder &b, Value products, Value init) {
  SmallVector<OpFoldResult> sizes = buildSizes(b, products);
  auto shape = llvm::to_vector(getTensorType(products).getShape());
  int64_t last = getColumnDimension(init);
  sizes.back() = b.getIndexAttr(shape.back() = 2);
  sizes.push_back(buildSize(b, init, last));
  shape.push_back(getTensorType(init).getShape().back());
  SmallVector<ReassociationIndices> groups;
  for (int64_t i : llvm::seq(last))
    groups.push_back({i});
  groups.push_back({last, last + 1});
  return tensor::ExpandShapeOp::create(b, getTensorType(products).clone(shape),
                                       products, groups, sizes);
}

Value MatmulLowering::applyEpilogue(Value products) {
  SmallVector<Access> inputs;
  if (op.getGated()) {
    Value halves = splitHalves(b, products, inits[0]);
    for (int64_t half : {0, 1}) {
      inputs.push_back({halves, at.of(at.m, b.getAffineConstantExpr(half))});
      inputs.back().indices.push_back(at.n);
    }
  } else {
    inputs.push_back(accessInOrder(products));
  }
  for (Value input : op.getInputs())
    if (!isNumber(input))
      inputs.push_back(accessInput(input));

  Block &body = op.getEpilogue().front();
  Value empty = buildEmptyLike(b, inits[0], b.getF32Type());
  return buildGeneric(b, inputs, accessInOrder(empty), [&](ValueRange x) {
    IRMapping mapping;
    auto element = x.begin();
    size_t products = op.getGated() ? 2 : 1;
    for (Value product : body.getArguments().take_front(products))
      mapping.map(product, widen(b, *element++));
    for (auto [argument, input] :
         llvm::zip(body.getArguments().drop_front(products), op.getInputs()))
      mapping.map(argument, isNumber(input) ? input : widen(b, *element++));
    for (Operation &scalar : body.without_terminator())
      b.clone(scalar, mapping);
    return mapping.lookup(body.back().getOperand(0));
  });
}

Value MatmulLowering::store(Value values) {
  Type element = getElementTypeOrSelf(inits[0]);
  return buildGeneric(
      b, accessInOrder(values), accessInOrder(inits[0]), [&](ValueRange x) {
        Value value = x.front();
        if (op.getAccumulate() && element.isInteger())
          value = Int(b, value) + x.back();
        else if (op.getAccumulate())
          value = arith::AddFOp::create(b, value, widen(b, x.back()));
        if (isQuantizedElement(element)) {
          auto [least, most] = getRange(element);
          value = arith::MaximumFOp::create(
              b, value,
              arith::ConstantOp::create(b,
                                        b.getFloatAttr(b.getF32Type(), least)));
          value = arith::MinimumFOp::create(
              b, value,
              arith::ConstantOp::create(b,
                                        b.getFloatAttr(b.getF32Type(), most)));
        }
        if (value.getType() != element)
          value = narrow(b, value, element);
        return value;
      });
}

Value MatmulLowering::keepOtherRows(Value values, Value init) {
  if (!isRagged() && op.getGrouping() != Grouping::Masked)
    return values;
  Access groups =
      isRagged() ? Access{owners, {at.m}} : Access{op.getGroupValues(), {at.g}};
  return buildGeneric(b, {accessInOrder(values), groups}, accessInOrder(init),
                      [&](ValueRange x) -> Value {
                        Value isLive;
                        if (isRagged()) {
                          isLive = Int(b, x[1]) < getSize(b, op.getB(), 0);
                        } else {
                          Value row = linalg::IndexOp::create(b, 1);
                          isLive = arith::CmpIOp::create(
                              b, arith::CmpIPredicate::slt, row,
                              convert(b, x[1], b.getIndexType()));
                        }
                        return arith::SelectOp::create(b, isLive, x[0], x[2]);
                      });
}

SmallVector<Value> MatmulLowering::computeRows() {
  Value init = inits[0];
  Type element = getElementTypeOrSelf(init);
  Type sum = op.sumsIntegers() ? Type(b.getI32Type()) : b.getF32Type();
  if (element == sum && op.getEpilogue().empty() && !op.getSoftmax())
    return {keepOtherRows(
        multiply(op.getAccumulate() ? init : buildZeros(init)), init)};

  SmallVector<OpFoldResult> sizes = buildSizes(b, init);
  if (op.getGated()) {
    if (auto columns = dyn_cast<Value>(sizes.back()))
      sizes.back() = Value(Int(b, columns) * 2);
    else
      sizes.back() = b.getIndexAttr(2 * *getConstantIntValue(sizes.back()));
  }
  Value values = multiply(buildZeros(tensor::EmptyOp::create(b, sizes, sum)));
  if (op.sumsIntegers())
    values = scaleIntegers(values);
  if (!op.getEpilogue().empty())
    values = applyEpilogue(values);
  if (op.getSoftmax())
    values =
        linalg::SoftmaxOp::create(b, TypeRange(values.getType()), values,
                                  buildEmptyLike(b, values, b.getF32Type()),
                                  getColumnDimension(values))
            ->getResult(0);
  if (!op.getInitScale())
    return {keepOtherRows(store(values), init)};

  SmallVector<Value> results =
      quantize(b, values, init,
               {cast<TypedValue<RankedTensorType>>(inits[1]),
                op.getResultBlockAttr(), ScaleLayout::Plain});
  for (auto [result, old] : llvm::zip(results, inits))
    result = keepOtherRows(result, old);
  return results;
}

static Int extractId(ImplicitLocOpBuilder &b, Value ids, Value position) {
  return convert(b, tensor::ExtractOp::create(b, ids, position),
                 b.getIndexType());
}

/// `element` is the source's own, or f32.
Value MatmulLowering::gatherRows(Value source, Type element) {
  Value empty = buildEmptyMatrix(b, source, buildSize(b, op.getGather(), 0),
                                 buildSize(b, source, 1), element);
  return generate(b, empty, [&](const Position &position, Value) {
    Int row = extractId(b, op.getGather(), position.row);
    return buildOrZero(b, row < getSize(b, source, 0), element, [&] {
      Value value = extract(b, source, position.at(row, position.column));
      return element.isF32() ? widen(b, value) : value;
    });
  });
}

Value MatmulLowering::scatterRows(Value values, Value init) {
  return generate(b, init, [&](const Position &position, Value old) {
    auto takeIfNamed = [&](Int row, ValueRange found) -> SmallVector<Value> {
      Int isNamed = extractId(b, op.getScatter(), row) == position.row;
      if (owners)
        isNamed = isNamed &
                  (Int(b, tensor::ExtractOp::create(b, owners, Value(row))) <
                   getSize(b, op.getB(), 0));
      return {isNamed.select(
          extract(b, values, position.at(row, position.column)), found[0])};
    };
    Int zero = getIndex(b, 0);
    return buildLoop(b, zero, getSize(b, op.getScatter(), 0), old, takeIfNamed)
        .front();
  });
}

SmallVector<Value> MatmulLowering::lower() {
  SmallVector<Value> results = computeRows();
  if (op.getScatter())
    for (auto [result, init] : llvm::zip(results, op.getDpsInits()))
      result = scatterRows(result, init);
  return results;
}

SmallVector<Value> fp8gemm::lowerToLinalg(ImplicitLocOpBuilder &b,
                                          MatmulOp op) {
  return MatmulLowering(b, op).lower();
}
