//===- Syntax.h - A PTX module as it was written ----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The parser knows PTX's grammar but no instruction. Every string_view points
// into the text that was parsed.
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_SIMULATOR_SYNTAX_H
#define FP8GEMM_LIB_SIMULATOR_SYNTAX_H

#include "Types.h"

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

namespace fp8gemm::sim::syntax {

/// A name or a literal.
struct Term {
  enum Kind : std::uint8_t { Name, Integer, Float32, Float64 };

  Kind kind = Name;
  /// Written `!name`.
  bool negated = false;
  std::string_view name;
  /// A literal's bits, or the offset in `name+offset`.
  uint64_t value = 0;
};

struct Operand {
  enum Kind : std::uint8_t {
    Scalar,
    /// `a|b`
    Pair,
    /// `{a, b, ...}`
    Vector,
    /// `[base]`, or `[base, {coordinates...}]`
    Address,
  };

  Kind kind = Scalar;
  std::vector<Term> terms;
};

struct Statement {
  std::string_view opcode;
  std::optional<Term> guard;
  std::vector<Operand> operands;
  unsigned scope = 0;
  unsigned line = 0;
};

/// A parameter, or a variable in memory.
struct Variable {
  /// Such as `.shared`.
  std::string_view space;
  uint64_t bytes = 0;
  uint64_t alignment = 1;
  bool external = false;
};

/// What is declared between a pair of braces.
struct Scope {
  struct RegisterRange {
    const Type *type;
    uint64_t count;
  };

  /// The outermost scope has index 0 and no parent.
  std::optional<unsigned> parent;
  std::map<std::string_view, const Type *> registers;
  /// `%r<8>` by its prefix, `%r`.
  std::map<std::string_view, RegisterRange> registerRanges;
  std::map<std::string_view, Variable> variables;
  /// The index of the statement that follows each label.
  std::map<std::string_view, uint32_t> labels;
  std::map<std::string_view, std::vector<std::string_view>> branchTargets;
};

/// An entry's performance directives. Zero stands for one that is absent.
struct LaunchBounds {
  uint64_t requiredThreads = 0;
  uint64_t maxThreads = 0;
  uint64_t minCtasPerSm = 0;
  uint64_t maxRegisters = 0;
  uint64_t requiredCluster = 0;
  uint64_t maxCluster = 0;
};

struct Entry {
  std::string_view name;
  std::vector<std::pair<std::string_view, Variable>> parameters;
  LaunchBounds bounds;
  std::vector<Scope> scopes;
  std::vector<Statement> statements;
};

struct Module {
  /// Such as `sm_90a`.
  std::string_view target;
  std::map<std::string_view, Variable> variables;
  std::map<std::string_view, Entry> entries;
};

Module parse(std::string_view text);

} // namespace fp8gemm::sim::syntax

#endif // FP8GEMM_LIB_SIMULATOR_SYNTAX_H
