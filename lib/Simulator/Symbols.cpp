//===- Symbols.cpp - Gives a kernel's names their places ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Symbols.h"

#include "Error.h"
#include "Lexer.h"

#include <algorithm>
#include <set>

using namespace fp8gemm::sim;

constexpr uint32_t kMaxParameterBytes = 32764;
/// These keep a cluster's state to a size that the host can hold.
constexpr uint32_t kMaxLocalBytes = 32 * 1024;
constexpr uint32_t kMaxStaticSharedEnd = 256 * 1024;
constexpr uint32_t kMaxRows = 1 << 16;

namespace {

using Position = const ThreadPosition &;

struct SpecialRegister {
  std::string_view name;
  uint32_t (*value)(Position);
  /// Its .y and .z, if it has them: launches are one-dimensional.
  std::optional<uint32_t> otherDimensions = std::nullopt;
};

const SpecialRegister kSpecialRegisters[] = {
    {"%tid", [](Position p) { return p.thread; }, 0},
    {"%ntid", [](Position p) { return p.numThreads; }, 1},
    {"%ctaid", [](Position p) { return p.cta; }, 0},
    {"%nctaid", [](Position p) { return p.numCtas; }, 1},
    {"%clusterid", [](Position p) { return p.cta / p.clusterSize; }, 0},
    {"%nclusterid", [](Position p) { return p.numCtas / p.clusterSize; }, 1},
    {"%cluster_ctaid", [](Position p) { return p.rank(); }, 0},
    {"%cluster_nctaid", [](Position p) { return p.clusterSize; }, 1},
    {"%cluster_ctarank", [](Position p) { return p.rank(); }},
    {"%cluster_nctarank", [](Position p) { return p.clusterSize; }},
    {"%laneid", [](Position p) { return p.lane(); }},
    {"%warpid", [](Position p) { return p.thread / kWarpSize; }},
    {"%smid", [](Position p) { return p.cta % p.numSms; }},
    {"%nsmid", [](Position p) { return p.numSms; }},
    {"%lanemask_eq", [](Position p) { return 1u << p.lane(); }},
    {"%lanemask_lt", [](Position p) { return (1u << p.lane()) - 1; }},
    {"%lanemask_le", [](Position p) { return (2u << p.lane()) - 1; }},
    {"%lanemask_ge", [](Position p) { return ~0u << p.lane(); }},
    {"%lanemask_gt", [](Position p) { return ~1u << p.lane(); }},
    {"%dynamic_smem_size", [](Position p) { return p.dynamicSharedBytes; }},
    {"WARP_SZ", [](Position) { return kWarpSize; }},
};

} // namespace

/// Puts a variable at `end`, which it advances, and returns its offset.
static uint32_t place(const syntax::Variable &variable, uint32_t &end,
                      uint32_t limit) {
  uint64_t offset = alignTo(end, variable.alignment);
  if (offset + variable.bytes > limit)
    fail("the ", variable.space, " variables take more than ", limit, " bytes");
  end = offset + variable.bytes;
  return offset;
}

/// The type with which one scope declares a register, or null.
static const Type *declaredType(const syntax::Scope &scope,
                                std::string_view name) {
  if (auto it = scope.registers.find(name); it != scope.registers.end())
    return it->second;
  size_t prefixSize = name.find_last_not_of("0123456789") + 1;
  auto range = scope.registerRanges.find(name.substr(0, prefixSize));
  if (range == scope.registerRanges.end())
    return nullptr;
  name.remove_prefix(prefixSize);
  std::optional<uint64_t> index = consumeNumber(name);
  bool inRange = index && *index < range->second.count;
  return inRange ? range->second.type : nullptr;
}

/// Looks a name up in one table of a scope and then of those around it.
template <typename Value>
static const Value *
lookUp(const syntax::Entry &entry, unsigned scope,
       std::map<std::string_view, Value> syntax::Scope::*table,
       std::string_view name) {
  for (std::optional<unsigned> s = scope; s; s = entry.scopes[*s].parent) {
    const auto &names = entry.scopes[*s].*table;
    if (auto it = names.find(name); it != names.end())
      return &it->second;
  }
  return nullptr;
}

Symbols::Symbols(const syntax::Module &module, const syntax::Entry &entry,
                 Kernel &kernel)
    : module(module), entry(entry), kernel(kernel), sink(allocate(64)) {
  layOutParameters();
  layOutVariables();
}

void Symbols::layOutParameters() {
  for (const auto &[name, variable] : entry.parameters) {
    uint32_t offset =
        place(variable, kernel.parameterBytes, kMaxParameterBytes);
    variables[&variable] = {Space::Param, offset};
    kernel.parameters.push_back(
        {name, offset, static_cast<uint32_t>(variable.bytes)});
  }
}

void Symbols::layOutVariables() {
  uint32_t sharedEnd = kReservedSharedBytes;
  auto placeShared = [&](std::string_view name,
                         const syntax::Variable &variable) {
    uint32_t offset = place(variable, sharedEnd, kMaxStaticSharedEnd);
    variables[&variable] = {Space::Shared, offset};
    kernel.sharedVariables.push_back({name, offset, sharedEnd - offset});
  };

  for (const syntax::Scope &scope : entry.scopes) {
    for (const auto &[name, variable] : scope.variables) {
      if (variable.space == ".shared")
        placeShared(name, variable);
      else
        variables[&variable] = {
            Space::Local, place(variable, kernel.localBytes, kMaxLocalBytes)};
    }
  }

  // A module's variable takes room only in the kernels that name it.
  std::set<std::string_view> named;
  for (const syntax::Statement &statement : entry.statements)
    for (const syntax::Operand &operand : statement.operands)
      if (module.variables.count(operand.terms[0].name))
        named.insert(operand.terms[0].name);

  std::vector<std::string_view> external;
  syntax::Variable dynamic{".shared", 0, 16, true};
  for (std::string_view name : named) {
    const syntax::Variable &variable = module.variables.at(name);
    if (variable.space != ".shared")
      fail("'", name, "' is a ", variable.space,
           " variable, which the simulator does not support");
    if (!variable.external) {
      placeShared(name, variable);
      continue;
    }
    external.push_back(name);
    dynamic.alignment = std::max(dynamic.alignment, variable.alignment);
  }

  // All external arrays are the same dynamic memory.
  kernel.dynamicSharedOffset = place(dynamic, sharedEnd, kMaxStaticSharedEnd);
  for (std::string_view name : external) {
    variables[&module.variables.at(name)] = {Space::Shared, sharedEnd};
    kernel.sharedVariables.push_back({name, sharedEnd, 0});
  }
}

Register Symbols::allocate(unsigned bits) {
  Register reg{kernel.numRows, static_cast<uint8_t>(bits)};
  kernel.numRows += bits == 64 ? 2 : 1;
  if (kernel.numRows > kMaxRows)
    fail("more than ", kMaxRows, " registers and constants");
  return reg;
}

std::optional<Register> Symbols::findRegister(std::string_view name,
                                              unsigned scope) {
  for (std::optional<unsigned> s = scope; s; s = entry.scopes[*s].parent) {
    const Type *type = declaredType(entry.scopes[*s], name);
    if (!type)
      continue;
    auto [it, isNew] = registers.try_emplace({*s, name});
    if (isNew)
      it->second = allocate(type->bits);
    return it->second;
  }
  return std::nullopt;
}

std::optional<Register> Symbols::findSpecialRegister(std::string_view name) {
  std::string_view base = name.substr(0, name.find('.'));
  std::string_view suffix = name.substr(base.size());
  for (const SpecialRegister &special : kSpecialRegisters) {
    if (special.name != base)
      continue;
    if (suffix == (special.otherDimensions ? ".x" : ""))
      return getPreset(0, 32, special.value);
    if (special.otherDimensions && (suffix == ".y" || suffix == ".z"))
      return getConstant(*special.otherDimensions, 32);
  }
  return std::nullopt;
}

std::optional<Symbols::Variable> Symbols::findVariable(std::string_view name,
                                                       unsigned scope) const {
  if (const auto *found = lookUp(entry, scope, &syntax::Scope::variables, name))
    return variables.at(found);
  for (const auto &[parameterName, parameter] : entry.parameters)
    if (parameterName == name)
      return variables.at(&parameter);
  if (auto it = module.variables.find(name); it != module.variables.end())
    if (auto placed = variables.find(&it->second); placed != variables.end())
      return placed->second;
  return std::nullopt;
}

uint32_t Symbols::getLabel(std::string_view name, unsigned scope) const {
  const uint32_t *label = lookUp(entry, scope, &syntax::Scope::labels, name);
  if (!label)
    fail("unknown label '", name, "'");
  return *label;
}

std::vector<uint32_t> Symbols::getBranchTargets(std::string_view name,
                                                unsigned scope) const {
  const auto *names = lookUp(entry, scope, &syntax::Scope::branchTargets, name);
  if (!names)
    fail("unknown list of branch targets '", name, "'");
  std::vector<uint32_t> targets;
  for (std::string_view label : *names)
    targets.push_back(getLabel(label, scope));
  return targets;
}

Register Symbols::getPreset(uint64_t value, unsigned bits,
                            ThreadValue ofThread) {
  auto [it, isNew] =
      presets.try_emplace({value, bits, reinterpret_cast<uintptr_t>(ofThread)});
  if (isNew) {
    it->second = allocate(bits);
    uint32_t row = it->second.row;
    kernel.presets.push_back({row, static_cast<uint32_t>(value), ofThread});
    if (bits == 64)
      kernel.presets.push_back(
          {row + 1, static_cast<uint32_t>(value >> 32), nullptr});
  }
  return it->second;
}

Register Symbols::getConstant(uint64_t value, unsigned bits) {
  return getPreset(bits == 1 ? value != 0 : value, bits, nullptr);
}

Register Symbols::getAddress(Variable variable, unsigned bits) {
  if (variable.space != Space::Shared)
    return getConstant(variable.offset, bits);
  return getPreset(variable.offset, bits,
                   [](Position p) { return p.rank() << kRankShift; });
}

Register Symbols::getSink(unsigned bits) const {
  return {sink.row, static_cast<uint8_t>(bits)};
}

std::string Kernel::describeShared(uint32_t offset) const {
  auto variable =
      std::find_if(sharedVariables.rbegin(), sharedVariables.rend(),
                   [&](const Placement &v) { return v.offset <= offset; });
  if (variable == sharedVariables.rend())
    return concat("shared address ", offset);
  return concat(variable->name, '+', offset - variable->offset);
}
