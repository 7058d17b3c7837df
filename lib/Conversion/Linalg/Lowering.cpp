//===- Lowering.cpp - Loops over a matrix's elements ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lowering.h"

using namespace mlir;
using namespace mlir::fp8gemm;

Int fp8gemm::getIndex(ImplicitLocOpBuilder &b, int64_t constant) {
  return {b, constant, b.getIndexType()};
}

Int fp8gemm::getExtent(ImplicitLocOpBuilder &b, Value tensor, Axis axis) {
  return getSize(b, tensor, getDimension(tensor, axis));
}

/// Between `index` and a signed integer.
Int fp8gemm::convert(ImplicitLocOpBuilder &b, Value integer, Type type) {
  return {b, arith::IndexCastOp::create(b, type, integer)};
}

Value fp8gemm::getZero(ImplicitLocOpBuilder &b, Type type) {
  // E8M0 has no zero, and gets the number whose bits are zero.
  if (isa<Float8E8M0FNUType>(type))
    return arith::ConstantOp::create(
        b,
        b.getFloatAttr(type, APFloat(APFloat::Float8E8M0FNU(), APInt(8, 0))));
  return arith::ConstantOp::create(b, b.getZeroAttr(type));
}

Value fp8gemm::buildEmptyMatrix(ImplicitLocOpBuilder &b, Value like,
                                OpFoldResult rows, OpFoldResult columns,
                                Type element) {
  SmallVector<OpFoldResult> sizes = {rows, columns};
  if (getTensorType(like).getRank() == 3)
    sizes.insert(sizes.begin(), buildSize(b, like, 0));
  return tensor::EmptyOp::create(b, sizes, element);
}

Value fp8gemm::generate(ImplicitLocOpBuilder &b, Value init,
                        function_ref<Value(const Position &, Value)> element) {
  return buildGeneric(b, {}, accessInOrder(init), [&](ValueRange old) {
    SmallVector<Value> indices;
    for (int64_t loop : llvm::seq(getTensorType(init).getRank()))
      indices.push_back(linalg::IndexOp::create(b, loop));
    return element({indices.size() == 3 ? indices.front() : nullptr,
                    Int(b, indices.end()[-2]), Int(b, indices.back())},
                   old.front());
  });
}

Value fp8gemm::generateVector(ImplicitLocOpBuilder &b, Value init,
                              function_ref<Value(Int)> element) {
  return buildGeneric(b, {}, accessInOrder(init), [&](ValueRange) {
    return element(Int(b, linalg::IndexOp::create(b, 0)));
  });
}

Value fp8gemm::extract(ImplicitLocOpBuilder &b, Value tensor,
                       const Position &position) {
  SmallVector<Value> indices = {position.matrix, position.row, position.column};
  return tensor::ExtractOp::create(
      b, tensor, ArrayRef(indices).take_back(getTensorType(tensor).getRank()));
}

ValueRange
fp8gemm::buildLoop(ImplicitLocOpBuilder &b, Value begin, Value end,
                   ValueRange state,
                   function_ref<SmallVector<Value>(Int, ValueRange)> step) {
  return scf::ForOp::create(
             b, begin, end, getIndex(b, 1), state,
             [&](OpBuilder &, Location, Value i, ValueRange current) {
               scf::YieldOp::create(b, step(Int(b, i), current));
             })
      .getResults();
}

Value fp8gemm::buildOrZero(ImplicitLocOpBuilder &b, Value condition, Type type,
                           function_ref<Value()> value) {
  return scf::IfOp::create(
             b, condition,
             [&](OpBuilder &, Location) { scf::YieldOp::create(b, value()); },
             [&](OpBuilder &, Location) {
               scf::YieldOp::create(b, getZero(b, type));
             })
      .getResult(0);
}

Int fp8gemm::findGroupEnd(ImplicitLocOpBuilder &b, Grouping grouping,
                          Value values, Int group, Int begin, Int extent) {
  Value stated =
      convert(b, tensor::ExtractOp::create(b, values, ValueRange{group}),
              b.getIndexType());
  Int size =
      Int(b, arith::MaxSIOp::create(b, stated, getIndex(b, 0))).min(extent);
  if (grouping == Grouping::Ends)
    return size.max(begin);
  if (grouping == Grouping::AlongK)
    size = size.ceilDiv(kGroupAlignment) * kGroupAlignment;
  return (begin + size).min(extent);
}
