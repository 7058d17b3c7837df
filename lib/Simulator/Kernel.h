//===- Kernel.h - A kernel that is ready to run -----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_SIMULATOR_KERNEL_H
#define FP8GEMM_LIB_SIMULATOR_KERNEL_H

#include "Registers.h"
#include "Syntax.h"

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace fp8gemm::sim {

class Warp;

/// Executes one instruction in some lanes of a warp, of which there is at least
/// one. It has captured its decoded modifiers and operands.
using Action = std::function<void(Warp &, LaneMask)>;

struct Instruction {
  /// How it relates to the registers of an MMA in flight.
  enum Kind : std::uint8_t { Ordinary, Copy, Mma };

  Action action;
  std::optional<Reg<bool>> guard;
  Kind kind = Ordinary;
  /// The first rows of the declared registers that it writes and reads.
  std::vector<uint32_t> defs, uses;
  std::string_view opcode;
  unsigned line = 0;
};

/// Where a thread is in its launch, which is all that special registers tell.
struct ThreadPosition {
  uint32_t thread, numThreads;
  uint32_t cta, numCtas;
  uint32_t clusterSize;
  uint32_t numSms;
  uint32_t dynamicSharedBytes;

  uint32_t rank() const { return cta % clusterSize; }
  uint32_t lane() const { return thread % kWarpSize; }
};

/// A row that holds a value when a thread starts.
struct Preset {
  uint32_t row;
  uint32_t value;
  /// If not null, its result is added to the value.
  uint32_t (*ofThread)(const ThreadPosition &);
};

/// A parameter or a shared variable.
struct Placement {
  std::string_view name;
  uint32_t offset;
  uint32_t bytes;
};

struct Kernel {
  std::string_view name;
  syntax::LaunchBounds bounds;
  std::vector<Instruction> instructions;
  uint32_t numRows = 0;
  std::vector<Preset> presets;
  bool hasBulkCopies = false;

  std::vector<Placement> parameters;
  uint32_t parameterBytes = 0;
  uint32_t localBytes = 0;
  std::vector<Placement> sharedVariables;
  /// Where the static variables end and dynamic shared memory begins.
  uint32_t dynamicSharedOffset = 0;

  /// An offset in shared memory as `variable+offset`, for messages.
  std::string describeShared(uint32_t offset) const;
};

/// Fails unless it knows every instruction, modifier and operand.
Kernel decodeKernel(const syntax::Module &module, const syntax::Entry &entry);

} // namespace fp8gemm::sim

#endif // FP8GEMM_LIB_SIMULATOR_KERNEL_H
