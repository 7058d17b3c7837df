//===- Decoder.h - Takes one statement apart --------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_SIMULATOR_DECODER_H
#define FP8GEMM_LIB_SIMULATOR_DECODER_H

#include "Error.h"
#include "Symbols.h"

#include <initializer_list>

namespace fp8gemm::sim {

/// Loads, stores and conversions take registers that are wider than their type.
enum class Width : std::uint8_t { Exact, AtLeast };

/// Hands a statement's modifiers and operands to the function that decodes its
/// opcode. Whatever that function does not take is an error, so nothing is
/// ignored by accident.
class Decoder {
public:
  using Names = std::initializer_list<std::string_view>;

  /// `modifiers` is the rest of the opcode, such as `.rn.f32`.
  Decoder(const syntax::Statement &statement, std::string_view modifiers,
          std::string_view target, Symbols &symbols, Instruction &instruction);

  /// Fails if a modifier or an operand is left.
  void finish() const;
  void setKind(Instruction::Kind kind) { instruction.kind = kind; }
  /// Fails unless the module's target is one of `names`.
  void requireTarget(Names names) const;

  // Modifiers, named without their dots.

  bool accept(std::string_view name) { return acceptOneOf({name}).has_value(); }
  /// Takes the first modifier that is in `names`, and returns its index there.
  std::optional<unsigned> acceptOneOf(Names names);
  unsigned requireOneOf(Names names);
  void require(std::string_view name) { requireOneOf({name}); }
  /// Takes a modifier that starts with `prefix`, and returns the rest of it.
  std::optional<std::string_view> acceptPrefix(std::string_view prefix);
  /// Takes the first type that is left.
  const Type &type();
  /// Of those that are left.
  unsigned countTypes() const;
  /// Takes the first state space that is left; generic if there is none.
  Space space();
  /// Takes .v2, .v4 or .v8; 1 if there is none.
  unsigned vectorSize();
  std::optional<Rounding> rounding();
  /// Takes a memory order and a scope. The simulator's memory is sequentially
  /// consistent, which satisfies them all.
  void acceptOrdering();

  // Operands, by index. A "def" is written and a "use" is read.

  unsigned numOperands() const { return statement.operands.size(); }
  unsigned numTerms(unsigned index) { return operand(index).terms.size(); }
  bool isPredicate(unsigned index);

  Register def(unsigned index, unsigned bits, Width width = Width::Exact) {
    return defs(index, 1, bits, width)[0];
  }
  Register use(unsigned index, unsigned bits, Width width = Width::Exact) {
    return uses(index, 1, bits, width)[0];
  }
  template <typename T>
  Reg<T> def(unsigned index) {
    return {def(index, kBitsOf<T>)};
  }
  template <typename T>
  Reg<T> use(unsigned index) {
    return {use(index, kBitsOf<T>)};
  }
  /// A vector; with a count of 1, a scalar too.
  std::vector<Register> defs(unsigned index, unsigned count, unsigned bits,
                             Width width = Width::Exact);
  std::vector<Register> uses(unsigned index, unsigned count, unsigned bits,
                             Width width = Width::Exact);
  /// `d|p`, or `d` alone, in which case the predicate is discarded.
  template <typename T>
  std::pair<Reg<T>, Reg<bool>> defPair(unsigned index) {
    auto [first, second] = defPair(index, kBitsOf<T>);
    return {{first}, {second}};
  }

  int64_t immediate(unsigned index, int64_t min, int64_t max);
  Address address(unsigned index, Space space);
  /// `[map, {coordinates...}]`
  std::pair<Address, std::vector<Reg<int32_t>>> tensorAddress(unsigned index,
                                                              unsigned rank);
  uint32_t label(unsigned index);
  std::vector<uint32_t> branchTargets(unsigned index);

private:
  const syntax::Operand &operand(unsigned index);
  const syntax::Term &scalar(unsigned index);
  const std::vector<syntax::Term> &vector(unsigned index, unsigned count);
  std::pair<Register, Register> defPair(unsigned index, unsigned bits);
  Register resolveDef(const syntax::Term &term, unsigned bits, Width width);
  Register resolveUse(const syntax::Term &term, unsigned bits, Width width);
  Address resolveAddress(const syntax::Term &term, Space space);

  const syntax::Statement &statement;
  std::string_view target;
  Symbols &symbols;
  Instruction &instruction;
  std::vector<std::string_view> modifiers;
  std::vector<bool> operandTaken;
};

} // namespace fp8gemm::sim

#endif // FP8GEMM_LIB_SIMULATOR_DECODER_H
