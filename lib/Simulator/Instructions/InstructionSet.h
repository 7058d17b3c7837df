//===- InstructionSet.h - The opcodes that are known ------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each file in this folder holds one family of instructions. For each opcode it
// has a function that reads a statement from a Decoder and returns the Action
// that executes it.
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_SIMULATOR_INSTRUCTIONS_INSTRUCTIONSET_H
#define FP8GEMM_LIB_SIMULATOR_INSTRUCTIONS_INSTRUCTIONSET_H

#include "Decoder.h"

#include <unordered_map>

namespace fp8gemm::sim {

struct InstructionSet {
  using Table = std::unordered_map<std::string_view, Action (*)(Decoder &)>;

  /// By the start of the opcode, such as `cp.async`. The longest match wins.
  Table opcodes;
  /// Tried first when the opcode ends in a floating-point type.
  Table floatOpcodes;
};

void addAsyncCopyInstructions(InstructionSet &set);
void addAtomicInstructions(InstructionSet &set);
void addBarrierInstructions(InstructionSet &set);
void addBitInstructions(InstructionSet &set);
void addBulkCopyInstructions(InstructionSet &set);
void addCompareInstructions(InstructionSet &set);
void addControlInstructions(InstructionSet &set);
void addConvertInstructions(InstructionSet &set);
void addFloatInstructions(InstructionSet &set);
void addIntegerInstructions(InstructionSet &set);
void addLoadStoreInstructions(InstructionSet &set);
void addMatrixMoveInstructions(InstructionSet &set);
void addMbarrierInstructions(InstructionSet &set);
void addMoveInstructions(InstructionSet &set);
void addShuffleInstructions(InstructionSet &set);
void addTcgen05AllocInstructions(InstructionSet &set);
void addTcgen05CopyInstructions(InstructionSet &set);
void addTcgen05LoadStoreInstructions(InstructionSet &set);
void addTcgen05MmaInstructions(InstructionSet &set);
void addTcgen05SyncInstructions(InstructionSet &set);
void addWarpMmaInstructions(InstructionSet &set);
void addWgmmaInstructions(InstructionSet &set);

/// For hints, and for fences that a sequentially consistent memory satisfies.
inline Action noEffect() {
  return [](Warp &, LaneMask) {};
}

[[noreturn]] inline void unsupportedType(const Type &type) {
  fail("unsupported type .", type.name);
}

} // namespace fp8gemm::sim

#endif // FP8GEMM_LIB_SIMULATOR_INSTRUCTIONS_INSTRUCTIONSET_H
