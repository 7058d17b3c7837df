//===- ReadViews.cpp - Arguments that a matmul reshapes -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ReadViews.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using mlir::fp8gemm::MatmulOp;
using mlir::fp8gemm::TransposedOp;

namespace fp8gemm::run {

static Operation *getView(Value value) {
  Operation *op = value.getDefiningOp();
  return isa_and_present<tensor::CollapseShapeOp, tensor::ExpandShapeOp,
                         TransposedOp>(op)
             ? op
             : nullptr;
}

Value skipViews(Value value) {
  while (Operation *view = getView(value))
    value = view->getOperand(0);
  return value;
}

/// The size that the dimensions of `group` multiply to, if it can be said.
static std::optional<View::Size> multiply(ArrayRef<View::Size> sizes,
                                          ArrayRef<int64_t> group) {
  std::optional<View::Size> result;
  for (int64_t i : group) {
    if (sizes[i].dimension < 0 && sizes[i].divisor == 1)
      continue;
    if (result)
      return std::nullopt;
    result = sizes[i];
  }
  return result.value_or(View::Size{});
}

/// Goes from the matrix back to the argument.
static std::optional<View> readView(Value value) {
  View view;
  ArrayRef<int64_t> matrix = cast<ShapedType>(value.getType()).getShape();
  for (int64_t i : llvm::seq(llvm::size(matrix)))
    view.sizes.push_back({matrix[i] == 1 ? -1 : i});
  if (auto transposed = value.getDefiningOp<TransposedOp>()) {
    view.isTransposed = true;
    std::swap(view.sizes.end()[-2], view.sizes.back());
    value = transposed.getSource();
  }

  while (Operation *op = getView(value)) {
    value = op->getOperand(0);
    ArrayRef<int64_t> shape = cast<ShapedType>(value.getType()).getShape();
    std::vector<View::Size> sizes(shape.size());
    if (auto expand = dyn_cast<tensor::ExpandShapeOp>(op)) {
      for (auto [size, group] :
           llvm::zip(sizes, expand.getReassociationIndices())) {
        std::optional<View::Size> product = multiply(view.sizes, group);
        if (!product)
          return std::nullopt;
        size = *product;
      }
    } else if (auto collapse = dyn_cast<tensor::CollapseShapeOp>(op)) {
      for (auto [whole, group] :
           llvm::zip(view.sizes, collapse.getReassociationIndices())) {
        int dynamic = 0;
        for (int64_t i : group)
          if (ShapedType::isStatic(shape[i]))
            whole.divisor *= std::max<int64_t>(shape[i], 1);
          else if (++dynamic > 1)
            return std::nullopt;
        for (int64_t i : group)
          sizes[i] = shape[i] == 1 ? View::Size{} : whole;
      }
    } else {
      return std::nullopt;
    }
    view.sizes = sizes;
  }
  return view;
}

LogicalResult readViews(MatmulOp op, Workload &workload) {
  DenseMap<Value, Value> matrices;
  for (Value operand : op->getOperands()) {
    auto argument = dyn_cast<BlockArgument>(skipViews(operand));
    if (!argument)
      continue;
    Value other = matrices.try_emplace(argument, operand).first->second;
    if (operand == argument && other == operand)
      continue;
    std::optional<View> view = readView(operand);
    if (!view || other != operand)
      return op.emitError()
             << "fp8-run cannot make data for argument "
             << argument.getArgNumber() << " in the way that it is reshaped";
    workload.views[argument.getArgNumber()] = *view;
  }
  return success();
}

} // namespace fp8gemm::run
