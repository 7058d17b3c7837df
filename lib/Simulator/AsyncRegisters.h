//===- AsyncRegisters.h - Registers that are in flight ----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_SIMULATOR_ASYNCREGISTERS_H
#define FP8GEMM_LIB_SIMULATOR_ASYNCREGISTERS_H

#include "Error.h"
#include "Kernel.h"

#include <algorithm>

namespace fp8gemm::sim {

/// Enforces wgmma.fence, wgmma.wait_group and tcgen05.wait::ld on one warp's
/// registers. A result is computed when its instruction is issued; this keeps
/// anyone from seeing it early. No chip has both kinds of instruction.
class AsyncRegisters {
public:
  explicit AsyncRegisters(uint32_t numRows) : rows(numRows) {}

  void fence() { ++numFences; }
  void awaitGroups(uint64_t count) { awaited = std::max(awaited, count); }

  /// Gives a register to an MMA in the group of index `group`.
  void claim(Register reg, uint64_t group) {
    if (rows[reg.row].touchedAfterFence == numFences)
      fail(numFences == 0 ? "no wgmma.fence precedes the first MMA"
                          : "a register of this MMA was accessed after the "
                            "last wgmma.fence");
    rows[reg.row].busyUntil = group + 1;
  }

  /// Gives a register to a tcgen05.ld, until the wait of index `group`.
  void claimForLoad(Register reg, uint64_t group) {
    awaitsLoads = true;
    rows[reg.row].busyUntil = group + 1;
  }

  void check(const Instruction &instruction) {
    if (instruction.kind == Instruction::Ordinary) {
      touch(instruction.uses);
      touch(instruction.defs);
    } else if (instruction.kind == Instruction::Copy) {
      // Compilers leave copies of accumulators around a loop, and ptxas removes
      // them. So a copy is no access, but its result is as busy as its source.
      uint64_t busyUntil = 0;
      for (uint32_t row : instruction.uses)
        busyUntil = std::max(busyUntil, rows[row].busyUntil);
      for (uint32_t row : instruction.defs)
        rows[row] = {busyUntil, 0};
    }
  }

private:
  struct State {
    /// How many groups must have been awaited before it is touched.
    uint64_t busyUntil = 0;
    /// How many fences came before its last ordinary access.
    uint64_t touchedAfterFence = 0;
  };

  void touch(const std::vector<uint32_t> &touched) {
    for (uint32_t row : touched) {
      if (rows[row].busyUntil > awaited)
        fail("accesses a register of a ",
             awaitsLoads ? "tcgen05.ld that no tcgen05.wait::ld"
                         : "wgmma.mma_async that no wgmma.wait_group",
             " has awaited");
      rows[row].touchedAfterFence = numFences;
    }
  }

  std::vector<State> rows;
  uint64_t numFences = 0;
  uint64_t awaited = 0;
  bool awaitsLoads = false;
};

} // namespace fp8gemm::sim

#endif // FP8GEMM_LIB_SIMULATOR_ASYNCREGISTERS_H
