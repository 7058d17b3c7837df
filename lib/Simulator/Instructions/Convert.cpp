//===- Convert.cpp - Conversions between types ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lanewise.h"

#include <algorithm>

using namespace fp8gemm::sim;

namespace {

/// The modifiers of a conversion from or to a floating-point type.
struct FloatModifiers {
  FloatModifiers(Decoder &decoder, const Type &from, const Type &to);

  double read(uint64_t bits) const;
  uint64_t write(double value) const;

  const FloatFormat *from, *to;
  std::optional<Rounding> rounding, toWholeNumber;
  bool flush, saturate, relu, finite;
};

} // namespace

static double roundToWhole(double value, Rounding rounding) {
  switch (rounding) {
  case Rounding::NearestEven:
    return std::nearbyint(value);
  case Rounding::TowardZero:
    return std::trunc(value);
  case Rounding::Down:
    return std::floor(value);
  default:
    return std::ceil(value);
  }
}

FloatModifiers::FloatModifiers(Decoder &decoder, const Type &from,
                               const Type &to)
    : from(from.format), to(to.format), rounding(decoder.rounding()),
      flush(decoder.accept("ftz")), saturate(decoder.accept("sat")),
      relu(decoder.accept("relu")), finite(decoder.accept("satfinite")) {
  if (auto index = decoder.acceptOneOf({"rni", "rzi", "rmi", "rpi"}))
    toWholeNumber = static_cast<Rounding>(*index);
  bool narrows =
      !from.format || (to.format && to.format->bits() < from.format->bits());
  if (to.format ? narrows && !rounding : !toWholeNumber)
    fail("needs a rounding modifier");
  if (to.format && to.format->bits() == 8 && !finite)
    fail("needs .satfinite");
}

double FloatModifiers::read(uint64_t bits) const {
  double value = from->decode(bits);
  if (flush && from == &kF32)
    value = flushSubnormal(static_cast<float>(value));
  return toWholeNumber ? roundToWhole(value, *toWholeNumber) : value;
}

uint64_t FloatModifiers::write(double value) const {
  if (saturate)
    value = clampToUnit(value);
  if (relu && value <= 0)
    value = 0;
  uint64_t bits = to->encode(value, rounding.value_or(Rounding::NearestEven),
                             finite ? Overflow::Saturate : Overflow::Ieee);
  if (flush && to == &kF32)
    return bitCast<uint32_t>(flushSubnormal(bitCast<float>(uint32_t(bits))));
  return bits;
}

/// `result = fn(source)`, on registers that may be wider than their types.
template <typename Fn>
static Action convertBits(Decoder &decoder, const Type &from, const Type &to,
                          Fn fn) {
  Register result = decoder.def(0, to.bits, Width::AtLeast);
  Register source = decoder.use(1, from.bits, Width::AtLeast);
  auto toResult = [&](auto typedSource) {
    auto convert = [fn, from = &from, to = &to](uint64_t bits) {
      return extend(fn(extend(bits, *from)), *to);
    };
    return result.bits == 64
               ? applyToLanes(convert, Reg<uint64_t>{result}, typedSource)
               : applyToLanes(convert, Reg<uint32_t>{result}, typedSource);
  };
  return source.bits == 64 ? toResult(Reg<uint64_t>{source})
                           : toResult(Reg<uint32_t>{source});
}

static __int128_t valueOf(uint64_t extended, const Type &type) {
  return type.kind == Type::Signed ? __int128_t{static_cast<int64_t>(extended)}
                                   : __int128_t{extended};
}

static uint64_t clampTo(__int128_t value, const Type &type) {
  bool isSigned = type.kind == Type::Signed;
  __int128_t limit = __int128_t{1} << (type.bits - isSigned);
  return std::clamp(value, isSigned ? -limit : 0, limit - 1);
}

static Action integerToInteger(Decoder &decoder, const Type &from,
                               const Type &to) {
  if (!decoder.accept("sat"))
    return convertBits(decoder, from, to, [](uint64_t bits) { return bits; });
  return convertBits(decoder, from, to, [&from, &to](uint64_t bits) {
    return clampTo(valueOf(bits, from), to);
  });
}

static Action floatToInteger(Decoder &decoder, const Type &from,
                             const Type &to) {
  FloatModifiers modifiers(decoder, from, to);
  bool wide = from.bits == 64 || to.bits == 64;
  uint64_t ofNaN = wide ? uint64_t{1} << (to.bits - 1) : 0;
  return convertBits(decoder, from, to, [=, &to](uint64_t bits) {
    double value = modifiers.read(bits);
    if (std::isnan(value))
      return ofNaN;
    return clampTo(static_cast<__int128_t>(std::clamp(value, -0x1p64, 0x1p64)),
                   to);
  });
}

/// Keeps a trace of the bits that a double has no room for in its last place,
/// so that rounding it to a narrower format rounds the integer once.
static double toDoubleRoundedToOdd(__int128_t value) {
  constexpr uint64_t kLost = (1 << 11) - 1;
  auto magnitude = static_cast<uint64_t>(value < 0 ? -value : value);
  if (magnitude >> 53 != 0 && (magnitude & kLost) != 0)
    magnitude = (magnitude & ~kLost) | (kLost + 1);
  return (value < 0 ? -1 : 1) * static_cast<double>(magnitude);
}

static Action integerToFloat(Decoder &decoder, const Type &from,
                             const Type &to) {
  FloatModifiers modifiers(decoder, from, to);
  if (to.bits == 64 && modifiers.rounding != Rounding::NearestEven)
    fail("only .rn is supported");
  return convertBits(decoder, from, to, [=, &from, &to](uint64_t bits) {
    __int128_t value = valueOf(bits, from);
    return modifiers.write(to.bits == 64 ? static_cast<double>(value)
                                         : toDoubleRoundedToOdd(value));
  });
}

static Action floatToFloat(Decoder &decoder, const Type &from, const Type &to) {
  FloatModifiers modifiers(decoder, from, to);
  auto convert = [=](uint64_t bits) {
    return modifiers.write(modifiers.read(bits));
  };
  unsigned fromBits = from.format->bits(), toBits = to.format->bits();

  if (to.numElements() == 1 && from.numElements() == 1)
    return convertBits(decoder, from, to, convert);
  if (to.numElements() == from.numElements())
    return convertBits(decoder, from, to, [=](uint64_t bits) {
      return convert(bits >> fromBits) << toBits | convert(bits);
    });
  if (from.format != &kF32)
    unsupportedType(from);
  return withUnsigned(to, [&](auto tag) {
    return lanewise<decltype(tag), uint32_t, uint32_t>(
        decoder, [=](uint32_t high, uint32_t low) {
          return convert(high) << toBits | convert(low);
        });
  });
}

static Action decodeCvt(Decoder &decoder) {
  const Type &to = decoder.type();
  const Type &from = decoder.type();
  for (const Type *type : {&to, &from}) {
    bool valid = type->isFloat() ? type->bits > 8 && type->name != "f32x2"
                                 : type->isInteger();
    if (!valid || (type->numElements() > 1 && from.isFloat() != to.isFloat()))
      unsupportedType(*type);
  }
  if (from.isFloat())
    return (to.isFloat() ? floatToFloat : floatToInteger)(decoder, from, to);
  return (to.isFloat() ? integerToFloat : integerToInteger)(decoder, from, to);
}

void fp8gemm::sim::addConvertInstructions(InstructionSet &set) {
  set.opcodes["cvt"] = decodeCvt;
}
