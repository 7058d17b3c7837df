//===- Symbols.h - Gives a kernel's names their places ----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_SIMULATOR_SYMBOLS_H
#define FP8GEMM_LIB_SIMULATOR_SYMBOLS_H

#include "Addresses.h"
#include "Kernel.h"

#include <map>
#include <tuple>

namespace fp8gemm::sim {

/// Lays out a kernel's variables, and allots rows to the registers and literals
/// that its instructions turn out to use.
class Symbols {
public:
  struct Variable {
    Space space;
    uint32_t offset;
  };

  Symbols(const syntax::Module &module, const syntax::Entry &entry,
          Kernel &kernel);

  std::optional<Register> findRegister(std::string_view name, unsigned scope);
  std::optional<Register> findSpecialRegister(std::string_view name);
  std::optional<Variable> findVariable(std::string_view name,
                                       unsigned scope) const;
  uint32_t getLabel(std::string_view name, unsigned scope) const;
  std::vector<uint32_t> getBranchTargets(std::string_view name,
                                         unsigned scope) const;

  Register getConstant(uint64_t value, unsigned bits);
  /// Holds the address of a variable in its own space.
  Register getAddress(Variable variable, unsigned bits);
  /// Takes what is written to `_`.
  Register getSink(unsigned bits) const;

private:
  using ThreadValue = uint32_t (*)(const ThreadPosition &);

  void layOutParameters();
  void layOutVariables();
  Register allocate(unsigned bits);
  Register getPreset(uint64_t value, unsigned bits, ThreadValue ofThread);

  const syntax::Module &module;
  const syntax::Entry &entry;
  Kernel &kernel;
  Register sink;
  std::map<std::pair<unsigned, std::string_view>, Register> registers;
  std::map<std::tuple<uint64_t, unsigned, uintptr_t>, Register> presets;
  std::map<const syntax::Variable *, Variable> variables;
};

} // namespace fp8gemm::sim

#endif // FP8GEMM_LIB_SIMULATOR_SYMBOLS_H
