//===- Decoder.cpp - Takes one statement apart ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Decoder.h"

#include <algorithm>

using namespace fp8gemm::sim;
using syntax::Operand;
using syntax::Term;

Decoder::Decoder(const syntax::Statement &statement, std::string_view modifiers,
                 std::string_view target, Symbols &symbols,
                 Instruction &instruction)
    : statement(statement), target(target), symbols(symbols),
      instruction(instruction), operandTaken(statement.operands.size()) {
  while (!modifiers.empty()) {
    size_t end = std::min(modifiers.find('.', 1), modifiers.size());
    this->modifiers.push_back(modifiers.substr(1, end - 1));
    modifiers.remove_prefix(end);
  }
  if (statement.guard)
    instruction.guard = {resolveUse(*statement.guard, 1, Width::Exact)};
}

void Decoder::finish() const {
  if (!modifiers.empty())
    fail("unsupported modifier .", modifiers.front());
  if (std::count(operandTaken.begin(), operandTaken.end(), false) != 0)
    fail("too many operands");
}

void Decoder::requireTarget(Names names) const {
  if (std::find(names.begin(), names.end(), target) != names.end())
    return;
  std::string list;
  for (std::string_view name : names)
    list += concat(list.empty() ? "" : " or ", name);
  fail("needs .target ", list, ", but the module's is ", target);
}

//===----------------------------------------------------------------------===//
// Modifiers
//===----------------------------------------------------------------------===//

std::optional<unsigned> Decoder::acceptOneOf(Names names) {
  auto it = std::find_first_of(modifiers.begin(), modifiers.end(),
                               names.begin(), names.end());
  if (it == modifiers.end())
    return std::nullopt;
  unsigned index = std::find(names.begin(), names.end(), *it) - names.begin();
  modifiers.erase(it);
  return index;
}

unsigned Decoder::requireOneOf(Names names) {
  if (std::optional<unsigned> index = acceptOneOf(names))
    return *index;
  std::string list;
  for (std::string_view name : names)
    list += concat(list.empty() ? "." : " or .", name);
  fail("expected the modifier ", list);
}

std::optional<std::string_view> Decoder::acceptPrefix(std::string_view prefix) {
  for (std::string_view modifier : modifiers) {
    if (modifier.substr(0, prefix.size()) == prefix) {
      accept(modifier);
      return modifier.substr(prefix.size());
    }
  }
  return std::nullopt;
}

const Type &Decoder::type() {
  for (std::string_view modifier : modifiers) {
    if (const Type *type = findType(modifier)) {
      accept(modifier);
      return *type;
    }
  }
  fail("a type is missing or unsupported");
}

unsigned Decoder::countTypes() const {
  return std::count_if(
      modifiers.begin(), modifiers.end(),
      [](std::string_view modifier) { return findType(modifier) != nullptr; });
}

Space Decoder::space() {
  constexpr Space kSpaces[] = {
      Space::Global, Space::Shared, Space::Shared, Space::SharedCluster,
      Space::Local,  Space::Param,  Space::Param};
  std::optional<unsigned> index =
      acceptOneOf({"global", "shared", "shared::cta", "shared::cluster",
                   "local", "param", "param::entry"});
  return index ? kSpaces[*index] : Space::Generic;
}

unsigned Decoder::vectorSize() {
  std::optional<unsigned> index = acceptOneOf({"v2", "v4", "v8"});
  return index ? 2 << *index : 1;
}

std::optional<Rounding> Decoder::rounding() {
  if (std::optional<unsigned> index = acceptOneOf({"rn", "rz", "rm", "rp"}))
    return static_cast<Rounding>(*index);
  return std::nullopt;
}

void Decoder::acceptOrdering() {
  acceptOneOf({"weak", "volatile", "relaxed", "acquire", "release", "acq_rel"});
  acceptOneOf({"cta", "cluster", "gpu", "sys"});
}

//===----------------------------------------------------------------------===//
// Operands
//===----------------------------------------------------------------------===//

const Operand &Decoder::operand(unsigned index) {
  if (index >= numOperands())
    fail("too few operands");
  operandTaken[index] = true;
  return statement.operands[index];
}

const Term &Decoder::scalar(unsigned index) { return vector(index, 1)[0]; }

const std::vector<Term> &Decoder::vector(unsigned index, unsigned count) {
  const Operand &op = operand(index);
  if (op.kind == Operand::Address || op.kind == Operand::Pair ||
      op.terms.size() != count)
    fail("operand ", index + 1, " must be ",
         count == 1 ? "a scalar" : concat("a vector of ", count));
  return op.terms;
}

static Register checkWidth(Register reg, const Term &term, unsigned bits,
                           Width width) {
  if (width == Width::Exact ? reg.bits != bits : reg.bits < bits)
    fail("'", term.name, "' has ", unsigned{reg.bits}, " bits where ", bits,
         " are needed");
  if (term.value != 0 || (term.negated && bits != 1))
    fail("'", term.name, "' takes no operator here");
  reg.negated = term.negated;
  return reg;
}

Register Decoder::resolveDef(const Term &term, unsigned bits, Width width) {
  if (term.kind != Term::Name || term.negated)
    fail("a destination must be a register");
  if (term.name == "_")
    return symbols.getSink(bits);
  std::optional<Register> reg =
      symbols.findRegister(term.name, statement.scope);
  if (!reg)
    fail("'", term.name, "' is not a declared register");
  instruction.defs.push_back(reg->row);
  return checkWidth(*reg, term, bits, width);
}

/// A floating-point literal takes the precision of its use.
static uint64_t literalBits(const Term &term, unsigned bits) {
  if (term.kind == Term::Float64 && bits == 32)
    return kF32.encode(kF64.decode(term.value));
  if (term.kind == Term::Float32 && bits == 64)
    return kF64.encode(kF32.decode(term.value));
  return term.value;
}

Register Decoder::resolveUse(const Term &term, unsigned bits, Width width) {
  if (term.kind != Term::Name)
    return symbols.getConstant(literalBits(term, bits), bits);
  if (auto reg = symbols.findRegister(term.name, statement.scope)) {
    instruction.uses.push_back(reg->row);
    return checkWidth(*reg, term, bits, width);
  }
  if (auto reg = symbols.findSpecialRegister(term.name))
    return checkWidth(*reg, term, bits, Width::AtLeast);
  if (auto variable = symbols.findVariable(term.name, statement.scope)) {
    variable->offset += term.value;
    return symbols.getAddress(*variable, bits);
  }
  fail("unknown name '", term.name, "'");
}

bool Decoder::isPredicate(unsigned index) {
  auto reg = symbols.findRegister(scalar(index).name, statement.scope);
  return reg && reg->bits == 1;
}

std::vector<Register> Decoder::defs(unsigned index, unsigned count,
                                    unsigned bits, Width width) {
  std::vector<Register> registers;
  for (const Term &term : vector(index, count))
    registers.push_back(resolveDef(term, bits, width));
  return registers;
}

std::vector<Register> Decoder::uses(unsigned index, unsigned count,
                                    unsigned bits, Width width) {
  std::vector<Register> registers;
  for (const Term &term : vector(index, count))
    registers.push_back(resolveUse(term, bits, width));
  return registers;
}

std::pair<Register, Register> Decoder::defPair(unsigned index, unsigned bits) {
  const Operand &op = operand(index);
  if (op.kind != Operand::Pair)
    return {def(index, bits), symbols.getSink(1)};
  return {resolveDef(op.terms[0], bits, Width::Exact),
          resolveDef(op.terms[1], 1, Width::Exact)};
}

int64_t Decoder::immediate(unsigned index, int64_t min, int64_t max) {
  const Term &term = scalar(index);
  auto value = static_cast<int64_t>(term.value);
  if (term.kind != Term::Integer || value < min || value > max)
    fail("operand ", index + 1, " must be a constant from ", min, " to ", max);
  return value;
}

Address Decoder::resolveAddress(const Term &term, Space space) {
  if (term.kind != Term::Name)
    fail("an address must start with a register or a variable");
  if (auto variable = symbols.findVariable(term.name, statement.scope)) {
    if (space != Space::Generic && windowOf(space) != windowOf(variable->space))
      fail("'", term.name, "' is in another state space");
    uint64_t window = space == Space::Generic ? windowOf(variable->space) : 0;
    return {space, symbols.getAddress(*variable, 64), window + term.value};
  }
  Term base = term;
  base.value = 0;
  unsigned bits = windowOf(space) != 0 ? 32 : 64;
  return {space, resolveUse(base, bits, Width::AtLeast), term.value};
}

Address Decoder::address(unsigned index, Space space) {
  const Operand &op = operand(index);
  if (op.kind != Operand::Address || op.terms.size() != 1)
    fail("operand ", index + 1, " must be an address");
  return resolveAddress(op.terms[0], space);
}

std::pair<Address, std::vector<Reg<int32_t>>>
Decoder::tensorAddress(unsigned index, unsigned rank) {
  const Operand &op = operand(index);
  if (op.kind != Operand::Address || op.terms.size() != rank + 1)
    fail("operand ", index + 1, " must be a tensor map with ", rank,
         " coordinates");
  std::vector<Reg<int32_t>> coordinates;
  for (unsigned i = 1; i <= rank; ++i)
    coordinates.push_back({resolveUse(op.terms[i], 32, Width::Exact)});
  return {resolveAddress(op.terms[0], Space::Generic), coordinates};
}

uint32_t Decoder::label(unsigned index) {
  return symbols.getLabel(scalar(index).name, statement.scope);
}

std::vector<uint32_t> Decoder::branchTargets(unsigned index) {
  return symbols.getBranchTargets(scalar(index).name, statement.scope);
}
