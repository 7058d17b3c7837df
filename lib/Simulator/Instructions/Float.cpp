//===- Float.cpp - Floating-point arithmetic ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each operation is written once, for float and double. The 16-bit types
// compute in double and round at the end. An approximate instruction gives the
// host's result, which is within its error bound but not the GPU's bits.
//
//===----------------------------------------------------------------------===//

#include "Lanewise.h"

#include <cfenv>

using namespace fp8gemm::sim;

template <typename T, size_t>
using Repeat = T;

/// A result and as many sources as there are indices, all of one type.
template <typename T, typename Fn, size_t... I>
static Action ofOneType(Decoder &decoder, Fn fn, std::index_sequence<I...>) {
  return lanewise<T, Repeat<T, I>...>(decoder, fn);
}

template <size_t Arity, typename Fn>
static Action onF32(Decoder &decoder, Fn fn) {
  bool flushes = decoder.accept("ftz"), saturates = decoder.accept("sat");
  auto sources = std::make_index_sequence<Arity>();
  if (!flushes && !saturates)
    return ofOneType<float>(decoder, fn, sources);
  auto flush = [=](float x) { return flushes ? flushSubnormal(x) : x; };
  auto modified = [=](auto... x) {
    float result = flush(fn(flush(x)...));
    return saturates ? clampToUnit(result) : result;
  };
  return ofOneType<float>(decoder, modified, sources);
}

template <size_t Arity, typename Fn>
static Action onF32Pair(Decoder &decoder, Fn fn) {
  auto onOne = [fn, flushes = decoder.accept("ftz")](auto... bits) -> uint64_t {
    auto flush = [=](float x) { return flushes ? flushSubnormal(x) : x; };
    return canonicalBits(
        flush(fn(flush(bitCast<float>(static_cast<uint32_t>(bits)))...)));
  };
  return ofOneType<uint64_t>(
      decoder,
      [=](auto... x) { return onOne(x...) | onOne((x >> 32)...) << 32; },
      std::make_index_sequence<Arity>());
}

/// On f16, bf16 and their pairs.
template <size_t Arity, typename Fn>
static Action onHalves(Decoder &decoder, const Type &type, Fn fn) {
  const FloatFormat *format = type.format;
  auto onPair = [=](auto... x) {
    return format->encode(fn(format->decode(x)...)) |
           format->encode(fn(format->decode(x >> 16)...)) << 16;
  };
  auto sources = std::make_index_sequence<Arity>();
  return type.bits == 16 ? ofOneType<uint16_t>(decoder, onPair, sources)
                         : ofOneType<uint32_t>(decoder, onPair, sources);
}

/// `onHalf` stands in for `fn` where the result is rounded a second time.
template <size_t Arity, typename Fn, typename HalfFn>
static Action decodeOperation(Decoder &decoder, Fn fn, HalfFn onHalf) {
  const Type &type = decoder.type();
  if (type.format == &kF32)
    return type.bits == 32 ? onF32<Arity>(decoder, fn)
                           : onF32Pair<Arity>(decoder, fn);
  if (type.format == &kF64)
    return ofOneType<double>(decoder, fn, std::make_index_sequence<Arity>());
  if (type.format == &kF16 || type.format == &kBF16)
    return onHalves<Arity>(decoder, type, onHalf);
  unsupportedType(type);
}

template <size_t Arity, typename Fn>
static Action decodeOperation(Decoder &decoder, Fn fn) {
  return decodeOperation<Arity>(decoder, fn, fn);
}

/// Runs an action in the host's matching rounding mode.
static Action withRounding(Decoder &decoder, Action action) {
  constexpr int kHostModes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD,
                                FE_UPWARD};
  Rounding rounding = decoder.rounding().value_or(Rounding::NearestEven);
  if (rounding == Rounding::NearestEven)
    return action;
  return [mode = kHostModes[static_cast<int>(rounding)],
          action = std::move(action)](Warp &warp, LaneMask lanes) {
    std::fesetround(mode);
    action(warp, lanes);
    std::fesetround(FE_TONEAREST);
  };
}

/// Of an instruction such as add.f32.f16, the format of all sources but the
/// last.
static const FloatFormat *acceptMixedPrecision(Decoder &decoder) {
  if (decoder.countTypes() != 2)
    return nullptr;
  decoder.require("f32");
  return decoder.requireOneOf({"f16", "bf16"}) == 0 ? &kF16 : &kBF16;
}

template <typename Op>
static Action decodeArithmetic(Decoder &decoder) {
  return withRounding(decoder, decodeOperation<2>(decoder, Op()));
}

template <typename Op>
static Action decodeSum(Decoder &decoder) {
  const FloatFormat *half = acceptMixedPrecision(decoder);
  if (!half)
    return decodeArithmetic<Op>(decoder);
  return withRounding(
      decoder,
      lanewise<float, uint16_t, float>(decoder, [half](uint16_t a, float c) {
        return Op()(static_cast<float>(half->decode(a)), c);
      }));
}

/// A double holds the product of two halves exactly. An inexact sum goes to its
/// odd neighbour, which a second rounding cannot mistake for a tie.
static double fmaRoundedToOdd(double a, double b, double c) {
  double product = a * b;
  double sum = product + c;
  double fromC = sum - product;
  double error = (product - (sum - fromC)) + (c - fromC);
  if (!std::isfinite(sum) || error == 0 || bitCast<uint64_t>(sum) % 2 != 0)
    return sum;
  return std::nextafter(sum, std::copysign(HUGE_VAL, error));
}

static Action decodeFma(Decoder &decoder) {
  if (const FloatFormat *half = acceptMixedPrecision(decoder))
    return withRounding(
        decoder, lanewise<float, uint16_t, uint16_t, float>(
                     decoder, [half](uint16_t a, uint16_t b, float c) {
                       return std::fma(static_cast<float>(half->decode(a)),
                                       static_cast<float>(half->decode(b)), c);
                     }));
  auto fma = [](auto a, auto b, auto c) { return std::fma(a, b, c); };
  return withRounding(decoder,
                      decodeOperation<3>(decoder, fma, fmaRoundedToOdd));
}

static Action decodeDiv(Decoder &decoder) {
  decoder.acceptOneOf({"approx", "full"});
  return decodeArithmetic<std::divides<>>(decoder);
}

/// An operation that may be exact or approximate.
template <typename Fn>
static Action decodeRefinable(Decoder &decoder, Fn fn) {
  decoder.accept("approx");
  return withRounding(decoder, decodeOperation<1>(decoder, fn));
}

template <typename Fn>
static Action decodeApproximate(Decoder &decoder, Fn fn) {
  decoder.require("approx");
  return decodeOperation<1>(decoder, fn);
}

/// A NaN loses unless .NaN is given, and -0 is less than +0.
static Action decodeExtremum(Decoder &decoder, bool isMax) {
  bool nanWins = decoder.accept("NaN");
  auto pick = [=](auto a, auto b) {
    if (std::isnan(a))
      return nanWins ? a : b;
    if (std::isnan(b))
      return nanWins ? b : a;
    bool less = a < b || (a == b && std::signbit(a));
    return less == isMax ? b : a;
  };
  if (decoder.numOperands() != 4)
    return decodeOperation<2>(decoder, pick);
  decoder.require("f32");
  return onF32<3>(
      decoder, [=](float a, float b, float c) { return pick(pick(a, b), c); });
}

void fp8gemm::sim::addFloatInstructions(InstructionSet &set) {
  InstructionSet::Table &table = set.floatOpcodes;
  table["add"] = decodeSum<std::plus<>>;
  table["sub"] = decodeSum<std::minus<>>;
  table["mul"] = decodeArithmetic<std::multiplies<>>;
  table["fma"] = table["mad"] = decodeFma;
  table["div"] = decodeDiv;
  table["min"] = [](Decoder &d) { return decodeExtremum(d, false); };
  table["max"] = [](Decoder &d) { return decodeExtremum(d, true); };
  table["neg"] = [](Decoder &d) {
    return decodeOperation<1>(d, std::negate<>());
  };
  table["abs"] = [](Decoder &d) {
    return decodeOperation<1>(d, [](auto a) { return std::fabs(a); });
  };
  table["copysign"] = [](Decoder &d) {
    return decodeOperation<2>(
        d, [](auto sign, auto value) { return std::copysign(value, sign); });
  };
  table["rcp"] = [](Decoder &d) {
    return decodeRefinable(d, [](auto a) { return 1 / a; });
  };
  table["sqrt"] = [](Decoder &d) {
    return decodeRefinable(d, [](auto a) { return std::sqrt(a); });
  };
  table["rsqrt"] = [](Decoder &d) {
    return decodeApproximate(d, [](auto a) { return 1 / std::sqrt(a); });
  };
  table["ex2"] = [](Decoder &d) {
    return decodeApproximate(d, [](auto a) { return std::exp2(a); });
  };
  table["lg2"] = [](Decoder &d) {
    return decodeApproximate(d, [](auto a) { return std::log2(a); });
  };
  table["tanh"] = [](Decoder &d) {
    return decodeApproximate(d, [](auto a) { return std::tanh(a); });
  };
}
