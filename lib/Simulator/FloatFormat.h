//===- FloatFormat.h - Binary floating-point formats ------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_SIMULATOR_FLOATFORMAT_H
#define FP8GEMM_LIB_SIMULATOR_FLOATFORMAT_H

#include <cmath>
#include <cstdint>
#include <limits>

namespace fp8gemm::sim {

/// In the order of PTX's .rn, .rz, .rm and .rp.
enum class Rounding : std::uint8_t { NearestEven, TowardZero, Down, Up };

/// What becomes of a value beyond the largest finite one.
enum class Overflow : std::uint8_t { Ieee, Saturate };

struct FloatFormat {
  unsigned exponentBits;
  unsigned mantissaBits;
  /// E4M3 has none: its top exponent holds ordinary values and one NaN.
  bool hasInfinity;

  constexpr unsigned bits() const { return 1 + exponentBits + mantissaBits; }

  /// Exact. Ignores the bits above the format's.
  double decode(uint64_t encoded) const;
  /// Rounds once. Every NaN becomes the GPU's canonical one, 0x7f...f.
  uint64_t encode(double value, Rounding rounding = Rounding::NearestEven,
                  Overflow overflow = Overflow::Ieee) const;
};

inline constexpr FloatFormat kE4M3{4, 3, false};
inline constexpr FloatFormat kE5M2{5, 2, true};
inline constexpr FloatFormat kF16{5, 10, true};
inline constexpr FloatFormat kBF16{8, 7, true};
inline constexpr FloatFormat kF32{8, 23, true};
inline constexpr FloatFormat kF64{11, 52, true};

constexpr uint32_t kCanonicalNaN = 0x7fffffff;

/// The effect of .ftz.
inline float flushSubnormal(float value) {
  bool subnormal = std::fabs(value) < std::numeric_limits<float>::min();
  return subnormal ? std::copysign(0.0f, value) : value;
}

/// The effect of .sat: NaN becomes 0.
template <typename T>
T clampToUnit(T value) {
  return value > 0 ? std::fmin(value, T{1}) : T{0};
}

} // namespace fp8gemm::sim

#endif // FP8GEMM_LIB_SIMULATOR_FLOATFORMAT_H
