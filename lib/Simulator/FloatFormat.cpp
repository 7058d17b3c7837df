//===- FloatFormat.cpp - Binary floating-point formats --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "FloatFormat.h"

#include "Lanes.h"

#include <algorithm>

using namespace fp8gemm::sim;

static uint64_t lowBits(unsigned count) { return (uint64_t{1} << count) - 1; }

static int bias(const FloatFormat &format) {
  return static_cast<int>(lowBits(format.exponentBits - 1));
}

static uint64_t largestFinite(const FloatFormat &format) {
  if (format.hasInfinity)
    return (lowBits(format.exponentBits) << format.mantissaBits) - 1;
  return lowBits(format.bits() - 1) - 1;
}

static double powerOfTwo(int exponent) {
  return bitCast<double>(static_cast<uint64_t>(exponent + bias(kF64)) << 52);
}

double FloatFormat::decode(uint64_t encoded) const {
  if (bits() == 64)
    return bitCast<double>(encoded);
  if (bits() == 32)
    return bitCast<float>(static_cast<uint32_t>(encoded));

  double sign = (encoded >> (bits() - 1) & 1) ? -1 : 1;
  uint64_t magnitude = encoded & lowBits(bits() - 1);
  if (hasInfinity && magnitude == largestFinite(*this) + 1)
    return sign * std::numeric_limits<double>::infinity();
  if (magnitude > largestFinite(*this))
    return std::numeric_limits<double>::quiet_NaN();

  int exponent = static_cast<int>(magnitude >> mantissaBits);
  uint64_t significand = magnitude & lowBits(mantissaBits);
  if (exponent != 0)
    significand += uint64_t{1} << mantissaBits;
  int unit =
      std::max(exponent, 1) - bias(*this) - static_cast<int>(mantissaBits);
  return sign * static_cast<double>(significand) * powerOfTwo(unit);
}

uint64_t FloatFormat::encode(double value, Rounding rounding,
                             Overflow overflow) const {
  if (bits() == 64)
    return bitCast<uint64_t>(value);
  if (std::isnan(value))
    return lowBits(bits() - 1);

  bool negative = std::signbit(value);
  uint64_t sign = uint64_t{negative} << (bits() - 1);
  uint64_t largest = largestFinite(*this);
  if (std::isinf(value))
    return sign | (overflow == Overflow::Saturate ? largest : largest + 1);

  // Count in units of the result's last place. Subnormals share the unit of
  // the smallest normal exponent.
  double magnitude = std::fabs(value);
  int exponent =
      static_cast<int>(bitCast<uint64_t>(magnitude) >> 52) - bias(kF64);
  exponent = std::max(exponent, 1 - bias(*this));
  double units =
      magnitude * powerOfTwo(static_cast<int>(mantissaBits) - exponent);
  auto whole = static_cast<uint64_t>(units);
  double fraction = units - static_cast<double>(whole);

  bool nearest = rounding == Rounding::NearestEven;
  bool outward = rounding == (negative ? Rounding::Down : Rounding::Up);
  if (nearest ? fraction > 0.5 || (fraction == 0.5 && whole % 2 != 0)
              : outward && fraction > 0)
    ++whole;

  // The hidden bit and a carry out of the mantissa both add to the exponent.
  uint64_t encoded =
      (static_cast<uint64_t>(exponent + bias(*this) - 1) << mantissaBits) +
      whole;
  if (encoded <= largest)
    return sign | encoded;
  bool toInfinity = overflow == Overflow::Ieee && (nearest || outward);
  return sign | (toInfinity ? largest + 1 : largest);
}
