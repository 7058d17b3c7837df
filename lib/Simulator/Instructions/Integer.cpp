//===- Integer.cpp - Integer arithmetic -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lanewise.h"

#include <algorithm>

using namespace fp8gemm::sim;

/// The type of the whole product of two Ts.
template <typename T>
using Wide = std::conditional_t<
    std::is_signed_v<T>,
    std::conditional_t<sizeof(T) == 2, int32_t,
                       std::conditional_t<sizeof(T) == 4, int64_t, __int128_t>>,
    std::conditional_t<
        sizeof(T) == 2, uint32_t,
        std::conditional_t<sizeof(T) == 4, uint64_t, __uint128_t>>>;

static const Type &integerType(Decoder &decoder) {
  const Type &type = decoder.type();
  if (!type.isInteger())
    unsupportedType(type);
  return type;
}

template <typename Op>
static Action decodeWrapping(Decoder &decoder) {
  return withUnsigned(integerType(decoder), [&](auto tag) {
    using T = decltype(tag);
    return lanewise<T, T, T>(decoder, Op());
  });
}

template <typename Fn>
static Action decodeUnary(Decoder &decoder, Fn fn) {
  return withInteger(integerType(decoder), [&](auto tag) {
    using T = decltype(tag);
    return lanewise<T, T>(decoder, fn);
  });
}

template <typename Fn>
static Action decodeBinary(Decoder &decoder, Fn fn) {
  return withInteger(integerType(decoder), [&](auto tag) {
    using T = decltype(tag);
    return lanewise<T, T, T>(decoder, fn);
  });
}

template <typename T>
static T negate(T a) {
  return static_cast<T>(-static_cast<Wrapping<T>>(a));
}

/// `mul`, or `mad` with its addend. `product` gives the part that is kept.
template <typename T, typename Fn>
static Action multiplyAdd(Decoder &decoder, bool hasAddend, Fn product) {
  using Result = decltype(product(T{}, T{}));
  if (!hasAddend)
    return lanewise<Result, T, T>(decoder, product);
  return lanewise<Result, T, T, Result>(decoder, [=](T a, T b, Result c) {
    return static_cast<Wrapping<Result>>(product(a, b)) + c;
  });
}

static Action decodeMultiply(Decoder &decoder, bool hasAddend) {
  enum Part : std::uint8_t { Low, High, Whole };
  unsigned part = decoder.requireOneOf({"lo", "hi", "wide"});
  const Type &type = integerType(decoder);
  return withInteger(type, [&](auto tag) -> Action {
    using T = decltype(tag);
    using U = std::make_unsigned_t<T>;
    if (part == Low)
      return multiplyAdd<U>(decoder, hasAddend, [](U a, U b) {
        return static_cast<U>(Wrapping<U>{a} * b);
      });
    if (part == High)
      return multiplyAdd<T>(decoder, hasAddend, [](T a, T b) {
        return static_cast<T>(Wide<T>{a} * b >> kBitsOf<T>);
      });
    if constexpr (sizeof(T) < 8)
      return multiplyAdd<T>(decoder, hasAddend,
                            [](T a, T b) { return Wide<T>{a} * b; });
    unsupportedType(type);
  });
}

/// Division by zero does not trap, and its result is unspecified.
template <typename T>
static T divide(T a, T b) {
  if (b == 0)
    return static_cast<T>(-1);
  return std::is_signed_v<T> && b == static_cast<T>(-1) ? negate(a) : a / b;
}

template <typename T>
static T remainderOf(T a, T b) {
  if (b == 0)
    return static_cast<T>(-1);
  return std::is_signed_v<T> && b == static_cast<T>(-1) ? 0 : a % b;
}

/// `min` or `max`. LLVM folds a following `max(x, 0)` into `.relu`.
template <typename Fn>
static Action decodeExtremum(Decoder &decoder, Fn fn) {
  if (!decoder.accept("relu"))
    return decodeBinary(decoder, fn);
  decoder.require("s32");
  return lanewise<int32_t, int32_t, int32_t>(
      decoder, [=](int32_t a, int32_t b) { return std::max(fn(a, b), 0); });
}

void fp8gemm::sim::addIntegerInstructions(InstructionSet &set) {
  InstructionSet::Table &table = set.opcodes;
  table["add"] = decodeWrapping<std::plus<>>;
  table["sub"] = decodeWrapping<std::minus<>>;
  table["mul"] = [](Decoder &d) { return decodeMultiply(d, false); };
  table["mad"] = [](Decoder &d) { return decodeMultiply(d, true); };
  table["div"] = [](Decoder &d) {
    return decodeBinary(d, [](auto a, auto b) { return divide(a, b); });
  };
  table["rem"] = [](Decoder &d) {
    return decodeBinary(d, [](auto a, auto b) { return remainderOf(a, b); });
  };
  table["min"] = [](Decoder &d) {
    return decodeExtremum(d, [](auto a, auto b) { return std::min(a, b); });
  };
  table["max"] = [](Decoder &d) {
    return decodeExtremum(d, [](auto a, auto b) { return std::max(a, b); });
  };
  table["neg"] = [](Decoder &d) {
    return decodeUnary(d, [](auto a) { return negate(a); });
  };
  table["abs"] = [](Decoder &d) {
    return decodeUnary(d, [](auto a) { return a > 0 ? a : negate(a); });
  };
}
