//===- Expression.h - Arithmetic on the sizes of a call ---------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_RUNTIME_EXPRESSION_H
#define FP8GEMM_RUNTIME_EXPRESSION_H

#include "fp8gemm/Runtime/Status.h"
#include "fp8gemm/Runtime/Tensor.h"

#include <array>
#include <string>
#include <string_view>
#include <vector>

namespace fp8gemm::runtime {

/// The variables that an expression may name.
struct ExpressionScope {
  std::vector<int> argumentRanks;
  /// False for what is evaluated before the caller has a workspace.
  bool hasWorkspace = false;
};

/// The values of the variables during one call.
struct Bindings {
  const Tensor *arguments = nullptr;
  int64_t smCount = 0;
  int64_t workspace = 0;
};

/// An expression of the launch description; see docs/launch-description.md.
class Expression {
public:
  static constexpr int kMaxDepth = 128;

  static Status parse(std::string_view text, const ExpressionScope &scope,
                      Expression &expression);

  /// Sets `undefined` on overflow or division by zero, and never clears it.
  /// `bindings` must match the scope that the expression was parsed in.
  int64_t evaluate(const Bindings &bindings, bool &undefined) const {
    return evaluate(root, bindings, undefined);
  }

  const std::string &text() const { return source; }

private:
  class Parser;

  enum class Kind : std::uint8_t {
    Constant,
    Size,
    Stride,
    Address,
    SmCount,
    Workspace,
    Call
  };
  enum class Operator : std::uint8_t {
    Add,
    Sub,
    Mul,
    Div,
    CeilDiv,
    Mod,
    Min,
    Max,
    Eq,
    Ne,
    Lt,
    Le,
    And,
    Or,
    Select
  };

  struct Term {
    Kind kind = Kind::Constant;
    uint8_t argument = 0;
    /// The constant, the dimension or the index of the call.
    int64_t value = 0;
  };

  struct Call {
    Operator op = Operator::Add;
    std::array<Term, 3> operands;
  };

  /// Inline, because most terms are leaves and every launch reads hundreds.
  int64_t evaluate(const Term &term, const Bindings &bindings,
                   bool &undefined) const {
    if (term.kind == Kind::Constant)
      return term.value;
    if (term.kind == Kind::Call)
      return evaluate(calls[term.value], bindings, undefined);
    if (term.kind == Kind::Size)
      return bindings.arguments[term.argument].sizes[term.value];
    if (term.kind == Kind::Stride)
      return bindings.arguments[term.argument].strides[term.value];
    if (term.kind == Kind::Address)
      return reinterpret_cast<intptr_t>(bindings.arguments[term.argument].data);
    return term.kind == Kind::SmCount ? bindings.smCount : bindings.workspace;
  }
  int64_t evaluate(const Call &call, const Bindings &bindings,
                   bool &undefined) const;

  Term root;
  std::vector<Call> calls;
  std::string source;
};

} // namespace fp8gemm::runtime

#endif // FP8GEMM_RUNTIME_EXPRESSION_H
