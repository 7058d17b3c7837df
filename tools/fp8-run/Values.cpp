//===- Values.cpp - What a function's values hold -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Values.h"

#include "fp8gemm/IR/Ops.h"
#include "fp8gemm/Transforms/Constants.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using mlir::fp8gemm::TransposedOp;
using mlir::fp8gemm::WorkspaceOp;

namespace fp8gemm::run {

static ArrayRef<int64_t> getSizes(const Matrix &matrix) {
  return ArrayRef(matrix.shape.sizes).take_front(matrix.shape.rank);
}

static Matrix reshape(Matrix matrix, ArrayRef<int64_t> sizes) {
  matrix.shape.rank = llvm::size(sizes);
  llvm::copy(sizes, matrix.shape.sizes);
  setTightStrides(matrix.shape, runtime::Layout::Rows);
  return matrix;
}

Matrix rearrange(const Matrix &source, runtime::Layout layout) {
  Matrix result{source.type, source.shape, {}, source.isNumber};
  setTightStrides(result.shape, layout);
  if (source.bytes.empty())
    return result;
  result.bytes.resize(result.getByteSize());
  int64_t width = getElementBytes(source.type);
  for (int64_t i = 0; i * width < llvm::size(result.bytes); ++i) {
    int64_t from = 0, to = 0;
    for (int64_t d = source.shape.rank - 1, rest = i; d >= 0;
         rest /= source.shape.sizes[d--]) {
      from += rest % source.shape.sizes[d] * source.shape.strides[d];
      to += rest % source.shape.sizes[d] * result.shape.strides[d];
    }
    std::copy_n(&source.bytes[from * width], width, &result.bytes[to * width]);
  }
  return result;
}

static Matrix transpose(Matrix matrix) {
  for (int64_t *values : {matrix.shape.sizes, matrix.shape.strides})
    std::swap(values[matrix.shape.rank - 2], values[matrix.shape.rank - 1]);
  return rearrange(matrix, runtime::Layout::Rows);
}

static Matrix slice(Matrix matrix, tensor::ExtractSliceOp op) {
  int64_t skipped = 0;
  for (auto [offset, stride] :
       llvm::zip(op.getStaticOffsets(), matrix.shape.strides))
    skipped += offset * stride * getElementBytes(matrix.type);
  matrix.bytes.erase(matrix.bytes.begin(),
                     matrix.bytes.begin() +
                         std::min<int64_t>(skipped, llvm::size(matrix.bytes)));
  llvm::copy(op.getStaticSizes(), matrix.shape.sizes);
  return rearrange(matrix, runtime::Layout::Rows);
}

/// The product of the static sizes in each group.
static SmallVector<int64_t> multiply(ArrayRef<int64_t> sizes,
                                     ArrayRef<ReassociationIndices> groups) {
  return llvm::map_to_vector(groups, [&](ArrayRef<int64_t> group) {
    int64_t product = 1;
    for (int64_t i : group)
      product *= ShapedType::isStatic(sizes[i]) ? sizes[i] : 1;
    return product;
  });
}

/// Undoes a collapse. The last dynamic size of a group takes what is left.
static SmallVector<int64_t> split(ArrayRef<int64_t> wholes,
                                  tensor::CollapseShapeOp op) {
  SmallVector<int64_t> sizes(op.getSrcType().getShape());
  auto groups = op.getReassociationIndices();
  for (auto [whole, fixed, group] :
       llvm::zip(wholes, multiply(sizes, groups), groups)) {
    int64_t rest = whole / std::max<int64_t>(fixed, 1);
    for (int64_t i : llvm::reverse(group))
      if (ShapedType::isDynamic(sizes[i]))
        sizes[i] = std::exchange(rest, 1);
  }
  return sizes;
}

SmallVector<int64_t> Values::getDivisors(Value value) {
  Operation *op = value.getDefiningOp();
  if (isa_and_present<TransposedOp, tensor::CastOp>(op)) {
    SmallVector<int64_t> divisors = getDivisors(op->getOperand(0));
    if (isa<TransposedOp>(op))
      std::swap(divisors.end()[-2], divisors.back());
    return divisors;
  }
  ArrayRef<int64_t> shape = cast<ShapedType>(value.getType()).getShape();
  SmallVector<int64_t> divisors(shape.size(), 1);
  if (auto collapse = dyn_cast_if_present<tensor::CollapseShapeOp>(op))
    for (auto [divisor, size, fixed] :
         llvm::zip(divisors, shape,
                   multiply(collapse.getSrcType().getShape(),
                            collapse.getReassociationIndices())))
      if (ShapedType::isDynamic(size))
        divisor = std::max<int64_t>(fixed, 1);
  return divisors;
}

std::optional<int64_t> Values::findSize(OpFoldResult size) {
  if (std::optional<int64_t> constant = getConstantIntValue(size))
    return constant;
  Operation *op = cast<Value>(size).getDefiningOp();
  if (auto dim = dyn_cast_if_present<tensor::DimOp>(op)) {
    const Matrix *tensor = find(dim.getSource());
    std::optional<int64_t> index = dim.getConstantIndex();
    return tensor && index ? std::optional(tensor->shape.sizes[*index])
                           : std::nullopt;
  }
  if (!op || op->getNumResults() != 1)
    return std::nullopt;
  SmallVector<Attribute> operands;
  for (Value operand : op->getOperands()) {
    std::optional<int64_t> known =
        operand.getType().isIntOrIndex() ? findSize(operand) : std::nullopt;
    if (!known)
      return std::nullopt;
    operands.push_back(IntegerAttr::get(operand.getType(), *known));
  }
  SmallVector<OpFoldResult> folded;
  return succeeded(op->fold(operands, folded)) && !folded.empty()
             ? findSize(folded.front())
             : std::nullopt;
}

std::optional<Matrix> Values::makeBlank(Value value,
                                        ArrayRef<OpFoldResult> sizes) {
  Matrix matrix;
  matrix.type = runtime::parseElementType(
                    llvm::formatv("{0}", getElementTypeOrSelf(value)).str())
                    .value_or(matrix.type);
  SmallVector<int64_t> shape;
  for (OpFoldResult size : sizes) {
    std::optional<int64_t> known = findSize(size);
    if (!known)
      return std::nullopt;
    shape.push_back(*known);
  }
  return reshape(matrix, shape);
}

std::optional<Matrix> Values::compute(Value value) {
  Operation *op = value.getDefiningOp();
  auto type = dyn_cast<RankedTensorType>(value.getType());
  if (!op || !type)
    return std::nullopt;
  if (isa<tensor::EmptyOp, WorkspaceOp, arith::ConstantOp>(op)) {
    std::optional<Matrix> matrix =
        makeBlank(value, getMixedValues(type.getShape(), op->getOperands(),
                                        op->getContext()));
    if (auto constant = dyn_cast<arith::ConstantOp>(op); constant && matrix) {
      std::string bytes =
          mlir::fp8gemm::getConstantBytes(constant).value_or("");
      matrix->bytes.assign(bytes.begin(), bytes.end());
    }
    return matrix;
  }

  const Matrix *source = find(op->getOperand(0));
  if (!source)
    return std::nullopt;
  if (auto expand = dyn_cast<tensor::ExpandShapeOp>(op)) {
    std::optional<Matrix> blank =
        makeBlank(value, expand.getMixedOutputShape());
    return blank ? std::optional(reshape(*source, getSizes(*blank)))
                 : std::nullopt;
  }
  if (auto collapse = dyn_cast<tensor::CollapseShapeOp>(op))
    return reshape(*source, multiply(getSizes(*source),
                                     collapse.getReassociationIndices()));
  if (auto view = dyn_cast<tensor::ExtractSliceOp>(op))
    return slice(*source, view);
  return isa<TransposedOp>(op) ? transpose(*source) : *source;
}

const Matrix *Values::find(Value value) {
  if (!tensors.contains(value)) {
    std::optional<Matrix> matrix = compute(value);
    if (!matrix)
      return nullptr;
    tensors[value] = std::make_unique<Matrix>(std::move(*matrix));
  }
  return tensors[value].get();
}

void Values::assign(Value value, const Matrix &matrix) {
  Operation *op = value.getDefiningOp();
  Matrix byRows = rearrange(matrix, runtime::Layout::Rows);
  if (auto expand = dyn_cast_if_present<tensor::ExpandShapeOp>(op)) {
    assign(expand.getSrc(),
           reshape(byRows, multiply(getSizes(matrix),
                                    expand.getReassociationIndices())));
  } else if (auto collapse = dyn_cast_if_present<tensor::CollapseShapeOp>(op)) {
    assign(collapse.getSrc(),
           reshape(byRows, split(getSizes(matrix), collapse)));
  } else if (auto view = dyn_cast_if_present<tensor::ExtractSliceOp>(op)) {
    // The whole repeats the slice's values, which suit it too.
    Matrix whole = reshape(byRows, view.getSourceType().getShape());
    whole.bytes.resize(whole.getByteSize());
    for (size_t i = 0; !byRows.bytes.empty() && i < whole.bytes.size(); ++i)
      whole.bytes[i] = byRows.bytes[i % byRows.bytes.size()];
    assign(view.getSource(), whole);
  } else if (isa_and_present<TransposedOp, tensor::CastOp>(op)) {
    assign(op->getOperand(0),
           isa<TransposedOp>(op) ? transpose(byRows) : byRows);
  } else {
    tensors[value] = std::make_unique<Matrix>(std::move(byRows));
  }
}

} // namespace fp8gemm::run
