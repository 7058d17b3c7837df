//===- Numbers.cpp - The values of the elements' encodings ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Numbers.h"

#include <algorithm>
#include <cassert>
#include <cmath>
#include <limits>

namespace fp8gemm::run {

namespace {

struct Format {
  int exponentBits;
  int mantissaBits;
  /// The encoding of the largest finite value.
  uint32_t largest;
  bool hasInfinity;

  int bias() const { return (1 << (exponentBits - 1)) - 1; }
  uint32_t signBit() const { return 1U << (exponentBits + mantissaBits); }

  /// The exponent of a value's leading bit; for a subnormal, the smallest one.
  int exponentOf(double value) const {
    return std::max(std::ilogb(value), 1 - bias());
  }
};

} // namespace

static constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
static constexpr uint32_t kE8M0NaN = 0xff;

static Format getFormat(ElementType type) {
  switch (type) {
  case ElementType::E4M3:
    return {4, 3, 0x7e, false};
  case ElementType::E5M2:
    return {5, 2, 0x7b, true};
  case ElementType::E8M0:
    return {8, 0, 0xfe, false};
  case ElementType::BF16:
    return {8, 7, 0x7f7f, true};
  case ElementType::F16:
    return {5, 10, 0x7bff, true};
  case ElementType::I8:
  case ElementType::I32:
  case ElementType::I64:
    assert(false && "not a floating-point type");
    break;
  case ElementType::F32:
    break;
  }
  return {8, 23, 0x7f7fffff, true};
}

static bool isInteger(ElementType type) {
  return type == ElementType::I8 || type == ElementType::I32;
}

double getLargest(ElementType type) {
  if (isInteger(type))
    return type == ElementType::I8 ? INT8_MAX : INT32_MAX;
  return decode(type, getFormat(type).largest);
}

double decode(ElementType type, uint32_t bits) {
  if (isInteger(type))
    return type == ElementType::I8 ? static_cast<int8_t>(bits)
                                   : static_cast<int32_t>(bits);
  Format format = getFormat(type);
  if (type == ElementType::E8M0)
    return bits == kE8M0NaN
               ? kNaN
               : std::ldexp(1.0, static_cast<int>(bits) - format.bias());

  double sign = bits & format.signBit() ? -1 : 1;
  uint32_t magnitude = bits & (format.signBit() - 1);
  if (magnitude > format.largest)
    return format.hasInfinity && magnitude == format.largest + 1
               ? sign * std::numeric_limits<double>::infinity()
               : kNaN;

  uint32_t leadingBit = 1U << format.mantissaBits;
  int exponent = static_cast<int>(magnitude >> format.mantissaBits);
  uint32_t significand = magnitude % leadingBit + (exponent ? leadingBit : 0);
  return sign * std::ldexp(significand, std::max(exponent, 1) - format.bias() -
                                            format.mantissaBits);
}

uint32_t encode(ElementType type, double value) {
  if (isInteger(type)) {
    double largest = getLargest(type);
    return static_cast<int32_t>(
        std::fmin(std::fmax(std::nearbyint(value), -largest - 1), largest));
  }
  Format format = getFormat(type);
  if (std::isnan(value))
    return format.signBit() - 1;
  if (type == ElementType::E8M0)
    return std::ilogb(value) + format.bias();

  double magnitude = std::min(std::abs(value), decode(type, format.largest));
  int exponent = format.exponentOf(magnitude);
  auto significand = static_cast<uint32_t>(
      std::nearbyint(std::ldexp(magnitude, format.mantissaBits - exponent)));
  // The leading bit adds one to the exponent field, and so does a carry.
  uint32_t exponentField = exponent + format.bias() - 1;
  return (std::signbit(value) ? format.signBit() : 0) |
         ((exponentField << format.mantissaBits) + significand);
}

double decode(Packed type, uint32_t bits) {
  int low = static_cast<int>(bits % 8);
  if (type == Packed::Int4)
    return bits & 8 ? low - 8 : low;
  double magnitude = low < 2 ? low / 2.0 : std::ldexp(2 + low % 2, low / 2 - 2);
  return bits & 8 ? -magnitude : magnitude;
}

uint32_t encode(Packed type, double value) {
  value = std::isnan(value) ? 0 : std::clamp(value, -8.0, 8.0);
  auto rank = [&](uint32_t bits) {
    return std::pair(std::abs(decode(type, bits) - value), bits % 2);
  };
  uint32_t best = 0;
  for (uint32_t bits = 1; bits < 16; ++bits)
    best = rank(bits) < rank(best) ? bits : best;
  return best;
}

double roundOrOverflow(ElementType type, double value) {
  double largest = getLargest(type);
  if (std::abs(value) >= largest + getHalfUlp(type, largest))
    return value * std::numeric_limits<double>::infinity();
  return decode(type, encode(type, value));
}

double saturate(ElementType type, double value) {
  if (getElementBytes(type) != 1 || std::abs(value) <= getLargest(type))
    return value;
  return isInteger(type) && std::isnan(value)
             ? 0
             : decode(type, encode(type, value));
}

double getHalfUlp(ElementType type, double value) {
  if (isInteger(type))
    return 0.5;
  Format format = getFormat(type);
  return std::ldexp(0.5, format.exponentOf(value) - format.mantissaBits);
}

} // namespace fp8gemm::run
