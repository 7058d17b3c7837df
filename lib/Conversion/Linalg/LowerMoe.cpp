//===- LowerMoe.cpp - The meaning of a layer of experts -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lowering.h"
#include "fp8gemm/Transforms/MoeMatmuls.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// The expert of a slot, or a number that is no expert's.
static Value findExpert(ImplicitLocOpBuilder &b, MoeOp op, Int slot) {
  Int token = slot / op.getTopK();
  Int id =
      convert(b, extract(b, op.getIds(), {nullptr, token, slot % op.getTopK()}),
              b.getIndexType());
  if (!op.getMap())
    return id;
  Int size = getSize(b, op.getMap(), 0);
  Int mapped = convert(
      b, tensor::ExtractOp::create(b, op.getMap(), Value(id.min(size - 1))),
      b.getIndexType());
  return (id < size).select(mapped, getIndex(b, op.countExperts()));
}

static Value lowerAndErase(ImplicitLocOpBuilder &b, MatmulOp matmul) {
  Value result = lowerToLinalg(b, matmul).front();
  matmul.erase();
  return result;
}

/// Slot i has row i, and all activations are f32.
SmallVector<Value> fp8gemm::lowerToLinalg(ImplicitLocOpBuilder &b, MoeOp op) {
  OpFoldResult slots =
      getAsOpFoldResult(getSize(b, op.getX(), 0) * op.getTopK());
  auto listSlots = [&](function_ref<Value(Int)> find) {
    return generateVector(
        b, tensor::EmptyOp::create(b, {slots}, b.getI64Type()),
        [&](Int slot) { return convert(b, find(slot), b.getI64Type()); });
  };
  Value experts = listSlots([&](Int slot) { return findExpert(b, op, slot); });
  Value tokens = listSlots([&](Int slot) { return slot / op.getTopK(); });

  auto buildRows = [&](int64_t columns) {
    return buildEmptyMatrix(b, op.getX(), slots, b.getIndexAttr(columns),
                            b.getF32Type());
  };
  MoeMatmuls matmuls(b, op, Grouping::RowIds, experts);
  Value hidden = buildRows(op.getWidth());
  hidden = lowerAndErase(
      b, matmuls.buildGateUp(op.getTokensOperand(), tokens, hidden));
  Value outputs = buildRows(op.getHiddenSize());
  outputs = lowerAndErase(
      b, matmuls.buildDown(MoeMatmuls::asOperand(hidden), outputs));

  return {generate(b, op.getInit(), [&](const Position &position, Value old) {
    auto addSlot = [&](Int i, ValueRange sum) -> SmallVector<Value> {
      Int slot = position.row * op.getTopK() + i;
      Int expert(b, tensor::ExtractOp::create(b, experts, Value(slot)));
      Value weight =
          widen(b, extract(b, op.getWeights(), position.at(position.row, i)));
      Value term = arith::MulFOp::create(
          b, weight, extract(b, outputs, position.at(slot, position.column)));
      Value more = arith::AddFOp::create(b, sum[0], term);
      return {(expert < op.countExperts()).select(more, sum[0])};
    };
    Int first = getIndex(b, 0), end = getIndex(b, op.getTopK());
    Value sum =
        buildLoop(b, first, end, getZero(b, b.getF32Type()), addSlot).front();
    if (!old.getType().isF32())
      sum = arith::TruncFOp::create(b, old.getType(), sum);
    return sum;
  })};
}
