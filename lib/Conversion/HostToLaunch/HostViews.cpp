//===- HostViews.cpp - The sizes and strides of views and buffers ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "HostToLaunch/HostEvaluator.h"

using namespace mlir;
using namespace mlir::fp8gemm;

SmallVector<Expression, 3>
HostEvaluator::evaluateSizes(ShapedType type, ValueRange dynamicSizes) {
  auto next = dynamicSizes.begin();
  return llvm::map_to_vector<3>(type.getShape(), [&](int64_t size) {
    return ShapedType::isDynamic(size) ? scalars[*next++] : size;
  });
}

void HostEvaluator::evaluateCast(tensor::CastOp view) {
  SymbolicTensor tensor = tensors.lookup(view.getSource());
  if (auto type = dyn_cast<RankedTensorType>(view.getType()))
    for (auto [size, declared] : llvm::zip(tensor.sizes, type.getShape()))
      if (ShapedType::isStatic(declared) && !size.is(declared))
        require(size == declared,
                "a tensor must have the sizes that tensor.cast gives it");
  tensors[view] = tensor;
}

/// The verifier has checked that such a slice lies inside its source.
LogicalResult HostEvaluator::evaluateSlice(tensor::ExtractSliceOp view) {
  if (view->getNumOperands() != 1 || !view.getSourceType().hasStaticShape() ||
      !view.hasUnitStride() || view.getDroppedDims().any())
    return view.emitOpError("must be static, and keep its rank and its "
                            "strides, in a compiled function");
  SymbolicTensor tensor = tensors.lookup(view.getSource());
  tensor.knownAlignment.reset();
  tensor.isSlice = true;
  for (auto [offset, stride] :
       llvm::zip(view.getStaticOffsets(), tensor.strides))
    for (Expression *start : {&tensor.address, &tensor.phase})
      *start = *start + stride * (offset * tensor.elementBytes);
  tensor.sizes.assign(view.getStaticSizes().begin(),
                      view.getStaticSizes().end());
  tensors[view] = tensor;
  return success();
}

void HostEvaluator::evaluateExpand(tensor::ExpandShapeOp view) {
  SymbolicTensor source = tensors.lookup(view.getSrc()), tensor = source;
  tensor.knownAlignment.reset();
  tensor.sizes.clear();
  for (OpFoldResult size : view.getMixedOutputShape()) {
    std::optional<int64_t> constant = getConstantIntValue(size);
    tensor.sizes.push_back(constant ? *constant : scalars[cast<Value>(size)]);
  }
  tensor.strides.assign(tensor.sizes.size(), 1);
  for (auto [group, whole, stride] : llvm::zip(view.getReassociationIndices(),
                                               source.sizes, source.strides)) {
    Expression inner = 1;
    for (int64_t i : llvm::reverse(group)) {
      tensor.strides[i] = stride * inner;
      inner = inner * tensor.sizes[i];
    }
    if (inner.str() != whole.str())
      require(inner == whole, "tensor.expand_shape must keep each size");
  }
  tensors[view] = tensor;
}

void HostEvaluator::evaluateCollapse(tensor::CollapseShapeOp view) {
  SymbolicTensor source = tensors.lookup(view.getSrc()), tensor = source;
  tensor.knownAlignment.reset();
  tensor.sizes.clear();
  tensor.strides.clear();
  for (const ReassociationIndices &group : view.getReassociationIndices()) {
    // The stride of a dimension of one element means nothing.
    Expression size = 1, stride = 1;
    for (int64_t i : llvm::reverse(group)) {
      Expression holds = (size <= 1) | (source.sizes[i] <= 1) |
                         (source.strides[i] == size * stride);
      if (!holds.is(1))
        require(holds, "dimensions that are read as one must be contiguous "
                       "with each other");
      stride = Expression::select(size <= 1, source.strides[i], stride);
      size = size * source.sizes[i];
    }
    tensor.sizes.push_back(size);
    tensor.strides.push_back(stride);
  }
  tensors[view] = tensor;
}

void HostEvaluator::evaluateWorkspace(WorkspaceOp workspace) {
  RankedTensorType type = workspace.getType();
  SymbolicTensor tensor;
  tensor.sizes = evaluateSizes(type, workspace.getDynamicSizes());
  tensor.memory = workspace;
  tensor.elementBytes = getByteWidth(type.getElementType());
  tensor.address =
      Expression::variable("workspace") + plan.getOffset(workspace);
  tensor.buffers = {workspace};
  if (!workspace.getDense())
    tensor.knownAlignment = 1;

  // Rows that start on cache lines are the fastest to read.
  tensor.strides = {1};
  Expression elements = tensor.sizes.back();
  if (!workspace.getDense())
    elements = elements.roundUp(kSwizzleBytes / tensor.elementBytes);
  for (const Expression &size : llvm::drop_begin(llvm::reverse(tensor.sizes))) {
    tensor.strides.insert(tensor.strides.begin(), elements);
    elements = size * elements;
  }
  Expression bytes = elements * tensor.elementBytes;
  if (workspace.getDense())
    bytes = bytes.roundUp(kSwizzleBytes);
  plan.add(workspace, Expression::select(guard, bytes, 0));
  tensors[workspace] = tensor;
}
