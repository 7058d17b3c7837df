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
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fp8gemm::runtime {

/// What the expressions of one function share.
struct ExpressionScope {
  std::vector<int> argumentRanks;
  /// False for what is evaluated before the caller has a workspace.
  bool hasWorkspace = false;
  /// Numbers the calls from 1, by their operators and operands.
  std::map<std::array<int64_t, 4>, uint32_t> callIds = {};
};

/// The values of one scope's variables during one call of its function.
class Bindings {
public:
  Bindings(const Tensor *arguments, int64_t smCount, int64_t workspace = 0)
      : arguments(arguments), smCount(smCount), workspace(workspace) {}

private:
  friend class Expression;

  const Tensor *arguments;
  int64_t smCount;
  int64_t workspace;

  /// The format cannot name a value, so a test such as an operand's alignment
  /// recurs many times. These remember recent calls by their ids.
  static constexpr uint32_t kNumSlots = 64;
  std::array<uint32_t, kNumSlots> knownIds = {};
  std::array<int64_t, kNumSlots> knownValues;
};

/// An expression of the launch description; see
/// docs/reference/launch-description.md.
class Expression {
public:
  static constexpr int kMaxDepth = 128;
  /// `specialize` knows an address modulo this.
  static constexpr int kKnownAlignment = 16;
  /// Stands for a size or a stride that `specialize` does not know.
  static constexpr int64_t kVaries = -1;

  static Status parse(std::string_view text, ExpressionScope &scope,
                      Expression &expression);

  /// Sets `undefined` on overflow or division by zero, and never clears it.
  /// `bindings` must match the scope that the expression was parsed in.
  int64_t evaluate(Bindings &bindings, bool &undefined) const {
    return evaluate(root, bindings, undefined);
  }

  /// Folds all that follows from the sizes and strides in `bindings`, and from
  /// the alignment of its addresses, which must not be negative. From then on
  /// the expression serves only bindings that agree in those.
  void specialize(Bindings &bindings);
  std::optional<int64_t> constant() const {
    return root.kind == Kind::Constant ? std::optional(root.value)
                                       : std::nullopt;
  }

  bool readsSmCount() const;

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
    // From here on, none overflows or divides.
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
    /// The same for equal calls in one scope.
    uint32_t id = 0;
    std::array<Term, 3> operands;
  };

  /// Inline, because most terms are leaves and every launch reads hundreds.
  int64_t evaluate(const Term &term, Bindings &bindings,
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
  int64_t evaluate(const Call &call, Bindings &bindings, bool &undefined) const;
  int64_t compute(const Call &call, Bindings &bindings, bool &undefined) const;
  static bool isAlwaysDefined(const Term &term, const std::vector<Call> &calls);
  Term fold(const Term &term, Bindings &bindings,
            std::vector<Call> &kept) const;

  Term root;
  std::vector<Call> calls;
  std::string source;
};

} // namespace fp8gemm::runtime

#endif // FP8GEMM_RUNTIME_EXPRESSION_H
