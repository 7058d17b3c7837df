//===- MoeMatmuls.cpp - The two matmuls of a layer of experts -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Transforms/MoeMatmuls.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::fp8gemm;

MatmulOperand MoeMatmuls::asOperand(ValueRange results) {
  MatmulOperand operand{};
  operand.data = cast<TypedValue<RankedTensorType>>(results.front());
  if (results.size() == 2) {
    operand.scale = cast<TypedValue<RankedTensorType>>(results.back());
    operand.block = getActivationBlock(operand.data.getContext());
  }
  return operand;
}

Value MoeMatmuls::makeStatic(Value tensor, ArrayRef<int64_t> shape) {
  auto type = cast<RankedTensorType>(tensor.getType());
  return type.hasStaticShape()
             ? tensor
             : tensor::CastOp::create(b, type.clone(shape), tensor);
}

/// Views of the bias that each have one row for each expert.
SmallVector<Value> MoeMatmuls::splitBias(Value bias, int64_t parts,
                                         int64_t columns) {
  if (!bias)
    return {};
  int64_t experts = op.countExperts();
  Value rows = tensor::ExpandShapeOp::create(
      b,
      RankedTensorType::get({experts, parts, columns},
                            getElementTypeOrSelf(bias)),
      makeStatic(bias, {experts, parts * columns}),
      ArrayRef<ReassociationIndices>{{0}, {1, 2}});
  auto get = [&](ArrayRef<int64_t> numbers) {
    return getAsIndexOpFoldResult(b.getContext(), numbers);
  };
  return llvm::map_to_vector(llvm::seq(parts), [&](int64_t part) -> Value {
    return tensor::ExtractSliceOp::create(
        b, rows, get({0, part, 0}), get({experts, 1, columns}), get({1, 1, 1}));
  });
}

MatmulOp MoeMatmuls::build(const MatmulOperand &rows,
                           const MatmulOperand &weights,
                           ArrayRef<int64_t> shape, ValueRange inputs,
                           ValueRange result) {
  MatmulOp::Properties properties;
  properties.operandSegmentSizes = {1, 0, 0, 1, 0, 0, 1, 0, 1};
  auto matmul = MatmulOp::create(
      b, result.getTypes(),
      ValueRange{rows.data, makeStatic(weights.data, shape), groups, result[0]},
      properties);
  matmul.setGrouping(grouping);
  // They are read after the groups, and so after a wait for whatever wrote
  // them.
  matmul.setConstantWeights(true);
  matmul.getInputsMutable().assign(inputs);
  if (rows.scale) {
    matmul.getAScaleMutable().assign(rows.scale);
    matmul.setABlockAttr(rows.block);
    if (rows.scaleLayout != ScaleLayout::Plain)
      matmul.setAScaleLayout(rows.scaleLayout);
  }
  if (weights.scale) {
    matmul.getBScaleMutable().assign(weights.scale);
    matmul.setBBlockAttr(weights.block);
    if (weights.scaleLayout != ScaleLayout::Plain)
      matmul.setBScaleLayout(weights.scaleLayout);
  }
  matmul.setBElement(weights.packed);
  if (weights.isBounded)
    matmul.setBScaleLayout(ScaleLayout::Bounded);
  if (weights.globalScale)
    matmul.getBGlobalScaleMutable().assign(weights.globalScale);
  if (result.size() == 2) {
    matmul.getInitScaleMutable().assign(result[1]);
    matmul.setResultBlockAttr(getActivationBlock(b.getContext()));
  }
  return matmul;
}

/// Starts the epilogue. Gives its `products`, each with its bias if there are
/// `biases`, and then its other arguments.
static SmallVector<Value> startEpilogue(ImplicitLocOpBuilder &b,
                                        MatmulOp matmul, size_t products,
                                        size_t biases) {
  size_t count = products + matmul.getInputs().size();
  Block *body = b.createBlock(&matmul.getEpilogue(), {},
                              SmallVector<Type>(count, b.getF32Type()),
                              SmallVector<Location>(count, b.getLoc()));
  auto values = llvm::to_vector_of<Value>(body->getArguments());
  for (size_t i = 0; i < biases; ++i)
    values[i] = arith::AddFOp::create(b, values[i], values[products + i]);
  values.erase(values.begin() + products, values.begin() + products + biases);
  return values;
}

MatmulOp MoeMatmuls::buildGateUp(const MatmulOperand &x, Value tokens,
                                 ValueRange result) {
  SmallVector<Value> inputs = splitBias(op.getGateUpBias(), 2, op.getWidth());
  size_t biases = inputs.size();
  llvm::append_range(inputs, op.getNumbers());
  MatmulOp matmul = build(x, op.getGateUpOperand(),
                          op.getGateUp().getType().getShape(), inputs, result);
  if (tokens)
    matmul.getGatherMutable().assign(tokens);
  matmul.setGated(true);

  OpBuilder::InsertionGuard guard(b);
  Block &activation = op.getActivation().front();
  IRMapping mapping;
  mapping.map(activation.getArguments(), startEpilogue(b, matmul, 2, biases));
  for (Operation &scalar : activation)
    b.clone(scalar, mapping);
  return matmul;
}

MatmulOp MoeMatmuls::buildDown(const MatmulOperand &hidden, Value result) {
  SmallVector<Value> bias = splitBias(op.getDownBias(), 1, op.getHiddenSize());
  MatmulOp matmul = build(hidden, op.getDownOperand(),
                          {op.countExperts(), op.getHiddenSize(),
                           op.getWidth() / op.getDownOperand().getPacking()},
                          bias, result);
  if (!bias.empty()) {
    OpBuilder::InsertionGuard guard(b);
    YieldOp::create(b, startEpilogue(b, matmul, 1, 1));
  }
  return matmul;
}
