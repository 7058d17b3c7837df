//===- Addresses.h - State spaces and their addresses -----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A global address is a host address. The other spaces appear to generic
// addresses as windows of 4 GB where no host address lies.
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_SIMULATOR_ADDRESSES_H
#define FP8GEMM_LIB_SIMULATOR_ADDRESSES_H

#include "Registers.h"

namespace fp8gemm::sim {

enum class Space : std::uint8_t {
  Generic,
  Global,
  Shared,
  SharedCluster,
  Local,
  Param,
};

enum class Access : std::uint8_t { Read, Write };

/// The generic address of address 0 in a space.
constexpr uint64_t windowOf(Space space) {
  switch (space) {
  case Space::Shared:
  case Space::SharedCluster:
    return 0xfe00'0001'0000'0000;
  case Space::Local:
    return 0xfe00'0002'0000'0000;
  case Space::Param:
    return 0xfe00'0003'0000'0000;
  default:
    return 0;
  }
}

/// The space whose window holds a generic address.
constexpr Space spaceOf(uint64_t address) {
  for (Space space : {Space::SharedCluster, Space::Local, Space::Param})
    if (address >> 32 == windowOf(space) >> 32)
      return space;
  return Space::Global;
}

/// Each launch finds its own report here.
constexpr uint64_t kReportAddress = 0xfe00'0004'0000'0000;

/// As on the GPU, a shared address holds its CTA's rank in the cluster above
/// the offset, and the system keeps the first kilobyte.
constexpr unsigned kRankShift = 24;
constexpr uint32_t kSharedOffsetMask = (1u << kRankShift) - 1;
constexpr uint32_t kReservedSharedBytes = 1024;

/// The operand `[base+offset]`.
struct Address {
  Space space;
  Register base;
  uint64_t offset;

  uint64_t in(const RegisterFile &registers, unsigned lane) const {
    return registers.getBits(base, lane) + offset;
  }
};

} // namespace fp8gemm::sim

#endif // FP8GEMM_LIB_SIMULATOR_ADDRESSES_H
