//===- Expression.cpp - What the launcher evaluates for each call ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "HostToLaunch/Expression.h"

#include "fp8gemm/IR/Dialect.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/CheckedArithmetic.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::fp8gemm;

Expression Expression::variable(const Twine &name) {
  Expression result;
  result.text = name.str();
  result.constant.reset();
  return result;
}

/// What is not folded here, such as an overflow, is left to the launcher.
static std::optional<int64_t> evaluate(StringRef function, int64_t x,
                                       int64_t y) {
  if (y > 0 && x >= 0 && (function == "div" || function == "mod"))
    return function == "div" ? x / y : x % y;
  return llvm::StringSwitch<std::optional<int64_t>>(function)
      .Case("add", llvm::checkedAdd(x, y))
      .Case("mul", llvm::checkedMul(x, y))
      .Case("max", std::max(x, y))
      .Case("eq", x == y)
      .Case("lt", x < y)
      .Case("le", x <= y)
      .Default(std::nullopt);
}

Expression Expression::call(StringRef function, const Expression &x,
                            const Expression &y) {
  if (x.constant && y.constant)
    if (std::optional<int64_t> value =
            evaluate(function, *x.constant, *y.constant))
      return *value;

  // `and` and `or` are given only conditions, which are 0 or 1.
  bool isProduct = function == "mul" || function == "and";
  bool isSum = function == "add" || function == "or";
  for (auto [known, other] : {std::tie(x, y), std::tie(y, x)}) {
    if ((isProduct && known.is(1)) || (isSum && known.is(0)))
      return other;
    if ((isProduct && known.is(0)) || (function == "or" && known.is(1)))
      return known;
  }
  return variable(llvm::formatv("{0}({1}, {2})", function, x.text, y.text));
}

Expression Expression::join(StringRef function, ArrayRef<Expression> terms) {
  if (terms.size() <= 1)
    return terms.empty() ? 0 : terms.front();
  size_t half = terms.size() / 2;
  return call(function, join(function, terms.take_front(half)),
              join(function, terms.drop_front(half)));
}

Expression Expression::select(const Expression &condition, const Expression &x,
                              const Expression &y) {
  if (condition.constant || x.text == y.text)
    return condition.is(0) ? y : x;
  if (x.text == condition.text && y.is(1))
    return 1;
  return variable(
      llvm::formatv("select({0}, {1}, {2})", condition.text, x.text, y.text));
}

Expression Expression::roundUp(int64_t multiple) const {
  return call("div", *this + (multiple - 1), multiple) * multiple;
}

SymbolicTensor SymbolicTensor::argument(unsigned number,
                                        RankedTensorType type) {
  std::string name = "arg" + std::to_string(number);
  SymbolicTensor tensor;
  tensor.address = tensor.phase = Expression::variable(name + ".address");
  for (int64_t i : llvm::seq(type.getRank())) {
    tensor.sizes.push_back(type.isDynamicDim(i)
                               ? Expression::variable(name + ".size" + Twine(i))
                               : type.getDimSize(i));
    tensor.strides.push_back(Expression::variable(name + ".stride" + Twine(i)));
  }
  tensor.elementBytes = getByteWidth(type.getElementType());
  tensor.argumentNumber = number;
  tensor.isArgument = 1;
  return tensor;
}

SymbolicTensor SymbolicTensor::select(const Expression &condition,
                                      const SymbolicTensor &x,
                                      const SymbolicTensor &y) {
  SymbolicTensor tensor = y.argumentNumber ? y : x;
  tensor.isChosen = true;
  llvm::append_range(tensor.buffers, (y.argumentNumber ? x : y).buffers);
  tensor.launches = std::max(x.launches, y.launches);
  tensor.isArgument = Expression::select(condition, x.isArgument, y.isArgument);
  tensor.address = Expression::select(condition, x.address, y.address);
  tensor.phase = Expression::select(condition, x.phase, y.phase);
  for (size_t i : llvm::seq(tensor.sizes.size())) {
    tensor.sizes[i] = Expression::select(condition, x.sizes[i], y.sizes[i]);
    tensor.strides[i] =
        Expression::select(condition, x.strides[i], y.strides[i]);
  }
  tensor.knownAlignment =
      Expression::select(condition, x.isAligned(), y.isAligned());
  return tensor;
}

SymbolicTensor SymbolicTensor::transpose() const {
  SymbolicTensor tensor = *this;
  std::swap(tensor.sizes.end()[-2], tensor.sizes.back());
  std::swap(tensor.strides.end()[-2], tensor.strides.back());
  tensor.knownAlignment.reset();
  return tensor;
}

Expression SymbolicTensor::isAligned() const {
  if (knownAlignment)
    return *knownAlignment;
  // The stride of a dimension of one element means nothing.
  Expression holds = (phase % kCopyAlignment == 0) &
                     ((sizes.back() <= 1) | (strides.back() == 1));
  for (auto [size, stride] : llvm::zip(ArrayRef(sizes).drop_back(), strides))
    holds = holds &
            ((size <= 1) | ((stride % (kCopyAlignment / elementBytes) == 0) &
                            (sizes.back() <= stride)));
  return holds;
}

Expression Expression::assumeWorkspace(bool answer) const {
  SmallVector<StringRef> parts;
  StringRef(text).split(parts, hasWorkspace().str());
  return parts.size() == 1 ? *this
                           : variable(llvm::join(parts, answer ? "1" : "0"));
}
