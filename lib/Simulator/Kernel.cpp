//===- Kernel.cpp - Decodes a kernel --------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Kernel.h"

#include "Instructions/InstructionSet.h"

using namespace fp8gemm::sim;

static const InstructionSet &instructionSet() {
  static const InstructionSet set = [] {
    InstructionSet all;
    addAsyncCopyInstructions(all);
    addAtomicInstructions(all);
    addBarrierInstructions(all);
    addBitInstructions(all);
    addBulkCopyInstructions(all);
    addCompareInstructions(all);
    addControlInstructions(all);
    addConvertInstructions(all);
    addFloatInstructions(all);
    addIntegerInstructions(all);
    addLoadStoreInstructions(all);
    addMatrixMoveInstructions(all);
    addMbarrierInstructions(all);
    addMoveInstructions(all);
    addShuffleInstructions(all);
    addTcgen05AllocInstructions(all);
    addTcgen05CopyInstructions(all);
    addTcgen05LoadStoreInstructions(all);
    addTcgen05MmaInstructions(all);
    addTcgen05SyncInstructions(all);
    addWarpMmaInstructions(all);
    addWgmmaInstructions(all);
    return all;
  }();
  return set;
}

/// Integer and floating-point arithmetic share their opcodes, and end in their
/// type.
static bool hasFloatType(std::string_view opcode) {
  const Type *type = findType(opcode.substr(opcode.rfind('.') + 1));
  return type && type->isFloat();
}

/// Finds the longest known opcode that `opcode` starts with.
static const InstructionSet::Table::value_type &
findOpcode(std::string_view opcode) {
  const InstructionSet &set = instructionSet();
  bool isFloat = hasFloatType(opcode);
  // No known one is longer, and each step below costs the length that is left.
  opcode = opcode.substr(0, 64);
  while (true) {
    if (isFloat)
      if (auto it = set.floatOpcodes.find(opcode); it != set.floatOpcodes.end())
        return *it;
    if (auto it = set.opcodes.find(opcode); it != set.opcodes.end())
      return *it;
    size_t dot = opcode.rfind('.');
    if (dot == std::string_view::npos)
      fail("unsupported instruction");
    opcode = opcode.substr(0, dot);
  }
}

static Instruction decode(const syntax::Statement &statement,
                          std::string_view target, Symbols &symbols) {
  Instruction instruction;
  instruction.opcode = statement.opcode;
  instruction.line = statement.line;
  try {
    const auto &[name, decodeAction] = findOpcode(statement.opcode);
    Decoder decoder(statement, statement.opcode.substr(name.size()), target,
                    symbols, instruction);
    instruction.action = decodeAction(decoder);
    decoder.finish();
  } catch (const Error &error) {
    fail("line ", statement.line, ": ", statement.opcode, ": ", error.what());
  }
  return instruction;
}

Kernel fp8gemm::sim::decodeKernel(const syntax::Module &module,
                                  const syntax::Entry &entry) {
  Kernel kernel;
  kernel.name = entry.name;
  kernel.bounds = entry.bounds;
  Symbols symbols(module, entry, kernel);
  kernel.instructions.reserve(entry.statements.size() + 1);
  for (const syntax::Statement &statement : entry.statements) {
    kernel.instructions.push_back(decode(statement, module.target, symbols));
    kernel.hasBulkCopies |=
        statement.opcode.find(".async.bulk") != std::string_view::npos;
  }

  // A thread that runs off the end of the body exits.
  syntax::Statement exit;
  exit.opcode = "exit";
  exit.line = entry.statements.empty() ? 0 : entry.statements.back().line;
  kernel.instructions.push_back(decode(exit, module.target, symbols));
  return kernel;
}
