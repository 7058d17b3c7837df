//===- Registers.h - A warp's register file ---------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Every operand is a row of 32 words, one for each lane, so that an instruction
// is one vectorizable loop. A 64-bit register takes two rows, low half first.
// Literals, symbols' addresses and special registers have rows too.
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_SIMULATOR_REGISTERS_H
#define FP8GEMM_LIB_SIMULATOR_REGISTERS_H

#include "FloatFormat.h"
#include "Lanes.h"

#include <type_traits>

namespace fp8gemm::sim {

using Row = Lanes<uint32_t>;

struct Register {
  uint32_t row = 0;
  /// As declared; 1 for a predicate. Higher bits of the row mean nothing.
  uint8_t bits = 0;
  /// A predicate that is read as `!p`.
  bool negated = false;
};

/// A register that an instruction reads or writes as a T.
template <typename T>
struct Reg : Register {};

template <typename T>
constexpr unsigned kBitsOf = std::is_same_v<T, bool> ? 1 : 8 * sizeof(T);

inline uint32_t canonicalBits(float value) {
  return std::isnan(value) ? kCanonicalNaN : bitCast<uint32_t>(value);
}

class RegisterFile {
public:
  explicit RegisterFile(Row *rows) : rows(rows) {}

  Row &row(Register reg) { return rows[reg.row]; }
  const Row &row(Register reg) const { return rows[reg.row]; }

  /// Zero-extended from the register's row or rows.
  uint64_t getBits(Register reg, unsigned lane) const {
    uint64_t high = reg.bits == 64 ? rows[reg.row + 1][lane] : 0;
    return high << 32 | rows[reg.row][lane];
  }
  void setBits(Register reg, unsigned lane, uint64_t value) {
    rows[reg.row][lane] = static_cast<uint32_t>(value);
    if (reg.bits == 64)
      rows[reg.row + 1][lane] = static_cast<uint32_t>(value >> 32);
  }

  template <typename T>
  T get(Reg<T> reg, unsigned lane) const {
    uint32_t low = rows[reg.row][lane];
    if constexpr (std::is_same_v<T, bool>)
      return (low != 0) != reg.negated;
    else if constexpr (sizeof(T) == 8)
      return bitCast<T>(uint64_t{rows[reg.row + 1][lane]} << 32 | low);
    else if constexpr (sizeof(T) == 4)
      return bitCast<T>(low);
    else
      return static_cast<T>(low);
  }

  LaneMask lanesWhere(Reg<bool> predicate) const {
    LaneMask lanes = 0;
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      lanes |= rows[predicate.row][lane] != 0 ? kLaneBits[lane] : 0;
    return predicate.negated ? ~lanes : lanes;
  }

  /// Sets `reg` to `valueOf(lane)` in the given lanes. That is called for every
  /// lane, and for all before any is written, so it may read `reg`.
  template <typename T, typename Fn>
  void assign(Reg<T> reg, LaneMask lanes, Fn valueOf) {
    Row low, high;
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      T value = valueOf(lane);
      if constexpr (sizeof(T) == 8) {
        low[lane] = static_cast<uint32_t>(bitCast<uint64_t>(value));
        high[lane] = static_cast<uint32_t>(bitCast<uint64_t>(value) >> 32);
      } else if constexpr (std::is_same_v<T, float>) {
        low[lane] = canonicalBits(value);
      } else {
        low[lane] = static_cast<uint32_t>(value);
      }
    }
    blend(rows[reg.row], low, lanes);
    if constexpr (sizeof(T) == 8)
      blend(rows[reg.row + 1], high, lanes);
  }

private:
  /// A table, because SSE2 cannot shift each element by its own amount.
  static constexpr Row kLaneBits = [] {
    Row bits{};
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      bits[lane] = 1u << lane;
    return bits;
  }();

  static void blend(Row &to, const Row &from, LaneMask lanes) {
    if (lanes == kAllLanes) {
      to = from;
      return;
    }
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      uint32_t taken = (lanes & kLaneBits[lane]) != 0 ? ~0u : 0;
      to[lane] = (from[lane] & taken) | (to[lane] & ~taken);
    }
  }

  Row *rows;
};

} // namespace fp8gemm::sim

#endif // FP8GEMM_LIB_SIMULATOR_REGISTERS_H
