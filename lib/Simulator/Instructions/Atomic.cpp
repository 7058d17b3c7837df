//===- Atomic.cpp - Atomic updates of memory ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Memory.h"
#include "Reduction.h"

using namespace fp8gemm::sim;

/// `atom`, or `red`, which has no result.
static Action decodeAtomic(Decoder &decoder, bool hasResult) {
  decoder.acceptOrdering();
  Space space = decoder.space();
  const Type &type = decoder.type();
  if (type.bits < 32)
    unsupportedType(type);

  unsigned next = 0;
  std::optional<Register> result, expected;
  std::optional<Reduction> reduction;
  if (hasResult)
    result = decoder.def(next++, type.bits);
  Address address = decoder.address(next++, space);
  if (hasResult && decoder.accept("cas"))
    expected = decoder.use(next++, type.bits);
  else if (!hasResult || !decoder.accept("exch"))
    reduction.emplace(Reduction::decodeKind(decoder), type);
  Register operand = decoder.use(next, type.bits);

  return [=, bytes = type.bytes()](Warp &warp, LaneMask lanes) {
    RegisterFile &registers = warp.registers;
    warp.forEachLane(lanes, [&](unsigned lane) {
      bool global = space == Space::Global ||
                    (space == Space::Generic &&
                     spaceOf(address.in(registers, lane)) == Space::Global);
      uint8_t *memory = writeMemory(warp, address, lane, bytes);
      uint64_t old = 0, value = registers.getBits(operand, lane);
      std::memcpy(&old, memory, bytes);
      if (reduction)
        value = reduction->apply(old, value, global);
      if (!expected || registers.getBits(*expected, lane) == old)
        std::memcpy(memory, &value, bytes);
      if (result)
        registers.setBits(*result, lane, old);
    });
  };
}

void fp8gemm::sim::addAtomicInstructions(InstructionSet &set) {
  set.opcodes["atom"] = [](Decoder &d) { return decodeAtomic(d, true); };
  set.opcodes["red"] = [](Decoder &d) { return decodeAtomic(d, false); };
}
