//===- Expression.h - What the launcher evaluates for each call -*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_CONVERSION_HOSTTOLAUNCH_EXPRESSION_H
#define FP8GEMM_LIB_CONVERSION_HOSTTOLAUNCH_EXPRESSION_H

#include "mlir/IR/BuiltinTypes.h"

#include <string>

namespace mlir::fp8gemm {

/// An expression of the launch description; see
/// docs/reference/launch-description.md.
class Expression {
public:
  Expression(int64_t constant = 0)
      : text(std::to_string(constant)), constant(constant) {}
  static Expression variable(const Twine &name);
  /// Folds what is known, so that static sizes leave plain numbers.
  static Expression call(StringRef function, const Expression &x,
                         const Expression &y);
  static Expression select(const Expression &condition, const Expression &x,
                           const Expression &y);

  /// Joins `terms` in a tree, which nests least. None give 0.
  static Expression join(StringRef function, ArrayRef<Expression> terms);

  /// Whether the caller has passed a workspace, which only a launch knows.
  static Expression hasWorkspace() { return variable("lt(0, workspace)"); }
  /// With that answered, for use outside a launch.
  Expression assumeWorkspace(bool answer) const;

  const std::string &str() const { return text; }
  bool is(int64_t value) const { return constant == value; }
  Expression roundUp(int64_t multiple) const;

private:
  std::string text;
  std::optional<int64_t> constant;
};

inline Expression operator+(const Expression &x, const Expression &y) {
  return Expression::call("add", x, y);
}
inline Expression operator*(const Expression &x, const Expression &y) {
  return Expression::call("mul", x, y);
}
inline Expression operator%(const Expression &x, const Expression &y) {
  return Expression::call("mod", x, y);
}
inline Expression operator==(const Expression &x, const Expression &y) {
  return Expression::call("eq", x, y);
}
inline Expression operator<(const Expression &x, const Expression &y) {
  return Expression::call("lt", x, y);
}
inline Expression operator<=(const Expression &x, const Expression &y) {
  return Expression::call("le", x, y);
}
inline Expression operator&(const Expression &x, const Expression &y) {
  return Expression::call("and", x, y);
}
inline Expression operator|(const Expression &x, const Expression &y) {
  return Expression::call("or", x, y);
}

/// A tensor in terms of a call's arguments.
struct SymbolicTensor {
  static SymbolicTensor argument(unsigned number, RankedTensorType type);
  static SymbolicTensor select(const Expression &condition,
                               const SymbolicTensor &x,
                               const SymbolicTensor &y);

  SymbolicTensor transpose() const;
  /// The value of `fp8gemm.is_aligned`.
  Expression isAligned() const;
  /// The value of `fp8gemm.matrix.is_unwritten`.
  Expression isUnwritten() const { return version == 0 ? isArgument : 0; }

  Expression address;
  /// It is aligned as the address is, but known before there is a workspace.
  Expression phase;
  SmallVector<Expression, 3> sizes, strides;
  int64_t elementBytes = 1;
  /// Set where it is known without looking at the address and the strides.
  std::optional<Expression> knownAlignment;
  /// The argument whose memory this may be; if none, it is the workspace's.
  std::optional<unsigned> argumentNumber;
  /// The `fp8gemm.workspace` ops whose memory this may be.
  SmallVector<Operation *, 1> buffers;
  /// Whether that depends on the call.
  bool isChosen = false;
  /// Whether it is only a part of that memory.
  bool isSlice = false;
  /// Whether it is that memory in this call.
  Expression isArgument = 0;
  /// The argument or the buffer, and how often it had been written when this
  /// was its value. A `tensor.empty` has no memory.
  Value memory;
  unsigned version = 0;
  /// How many launches the call had made by then.
  size_t launches = 0;
  /// The value of `fp8gemm.matrix.is_settled`, in the kernel that takes it.
  Expression isSettled = 0;
};

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_HOSTTOLAUNCH_EXPRESSION_H
