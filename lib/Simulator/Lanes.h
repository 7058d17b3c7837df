//===- Lanes.h - Values of the 32 threads of a warp -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_SIMULATOR_LANES_H
#define FP8GEMM_LIB_SIMULATOR_LANES_H

#include <array>
#include <cstdint>
#include <cstring>

namespace fp8gemm::sim {

constexpr unsigned kWarpSize = 32;
constexpr unsigned kWarpsPerGroup = 4;

/// Bit i stands for lane i.
using LaneMask = uint32_t;
constexpr LaneMask kAllLanes = ~LaneMask{0};

template <typename T>
using Lanes = std::array<T, kWarpSize>;

inline bool hasLane(LaneMask lanes, unsigned lane) { return lanes >> lane & 1; }
inline unsigned firstLane(LaneMask lanes) { return __builtin_ctz(lanes); }

template <typename To, typename From>
To bitCast(const From &from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

/// `alignment` is a power of two.
inline uint64_t alignTo(uint64_t value, uint64_t alignment) {
  return (value + alignment - 1) & ~(alignment - 1);
}

} // namespace fp8gemm::sim

#endif // FP8GEMM_LIB_SIMULATOR_LANES_H
