//===- Bits.cpp - Logic, shifts and bit fields ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lanewise.h"

#include <algorithm>

using namespace fp8gemm::sim;

template <typename Fn>
static Action withBitsOrPredicate(Decoder &decoder, Fn fn) {
  const Type &type = decoder.type();
  if (type.kind == Type::Predicate)
    return fn(bool{});
  if (type.kind != Type::Bits)
    unsupportedType(type);
  return withUnsigned(type, fn);
}

template <typename Op>
static Action decodeLogic(Decoder &decoder) {
  return withBitsOrPredicate(decoder, [&](auto tag) {
    using T = decltype(tag);
    return lanewise<T, T, T>(decoder, Op());
  });
}

static Action decodeNot(Decoder &decoder) {
  return withBitsOrPredicate(decoder, [&](auto tag) {
    using T = decltype(tag);
    return lanewise<T, T>(decoder,
                          [](T a) { return a ^ static_cast<T>(~uint64_t{0}); });
  });
}

static Action decodeLop3(Decoder &decoder) {
  decoder.require("b32");
  int64_t truthTable = decoder.immediate(4, 0, 255);
  return lanewise<uint32_t, uint32_t, uint32_t, uint32_t>(
      decoder, [=](uint32_t a, uint32_t b, uint32_t c) {
        uint32_t result = 0;
        for (unsigned i = 0; i < 8; ++i)
          if (truthTable >> i & 1)
            result |= (i & 4 ? a : ~a) & (i & 2 ? b : ~b) & (i & 1 ? c : ~c);
        return result;
      });
}

// Unlike C++'s, PTX's shifts take any amount.

template <typename T>
static T shiftLeft(T a, uint32_t amount) {
  return amount < kBitsOf<T> ? static_cast<Wrapping<T>>(a) << amount : 0;
}

template <typename T>
static T shiftRight(T a, uint32_t amount) {
  if constexpr (std::is_signed_v<T>)
    return a >> std::min(amount, kBitsOf<T> - 1);
  else
    return amount < kBitsOf<T> ? a >> amount : 0;
}

static Action decodeShl(Decoder &decoder) {
  return withUnsigned(decoder.type(), [&](auto tag) {
    using T = decltype(tag);
    return lanewise<T, T, uint32_t>(
        decoder, [](T a, uint32_t amount) { return shiftLeft(a, amount); });
  });
}

static Action decodeShr(Decoder &decoder) {
  return withInteger(decoder.type(), [&](auto tag) {
    using T = decltype(tag);
    return lanewise<T, T, uint32_t>(
        decoder, [](T a, uint32_t amount) { return shiftRight(a, amount); });
  });
}

static Action decodeFunnelShift(Decoder &decoder) {
  bool left = decoder.requireOneOf({"l", "r"}) == 0;
  bool clamp = decoder.requireOneOf({"clamp", "wrap"}) == 0;
  decoder.require("b32");
  return lanewise<uint32_t, uint32_t, uint32_t, uint32_t>(
      decoder, [=](uint32_t low, uint32_t high, uint32_t amount) {
        amount = clamp ? std::min(amount, 32u) : amount % 32;
        return (uint64_t{high} << 32 | low) >> (left ? 32 - amount : amount);
      });
}

/// Keeps `length` bits, and extends them as T's sign asks.
template <typename T>
static T extendLowBits(T a, uint32_t length) {
  uint32_t unused = kBitsOf<T> - std::min(length, kBitsOf<T>);
  return shiftRight(shiftLeft(a, unused), unused);
}

/// A field's position and length count modulo 256.
constexpr uint32_t kFieldOperandMask = 0xff;

static Action decodeBfe(Decoder &decoder) {
  return withInteger(decoder.type(), [&](auto tag) {
    using T = decltype(tag);
    return lanewise<T, T, uint32_t, uint32_t>(
        decoder, [](T a, uint32_t position, uint32_t length) {
          return extendLowBits(shiftRight(a, position & kFieldOperandMask),
                               length & kFieldOperandMask);
        });
  });
}

static Action decodeBfi(Decoder &decoder) {
  return withUnsigned(decoder.type(), [&](auto tag) {
    using T = decltype(tag);
    return lanewise<T, T, T, uint32_t, uint32_t>(
        decoder, [](T field, T base, uint32_t position, uint32_t length) {
          position &= kFieldOperandMask;
          T ones = shiftLeft(T{1}, length & kFieldOperandMask) - 1;
          T mask = shiftLeft(ones, position);
          return (shiftLeft(field, position) & mask) | (base & ~mask);
        });
  });
}

static Action decodeSzext(Decoder &decoder) {
  bool clamp = decoder.requireOneOf({"clamp", "wrap"}) == 0;
  return withInteger(decoder.type(), [&](auto tag) {
    using T = decltype(tag);
    return lanewise<T, T, uint32_t>(decoder, [=](T a, uint32_t length) {
      return extendLowBits(a, clamp ? length : length % kBitsOf<T>);
    });
  });
}

static Action decodePrmt(Decoder &decoder) {
  decoder.require("b32");
  return lanewise<uint32_t, uint32_t, uint32_t, uint32_t>(
      decoder, [](uint32_t low, uint32_t high, uint32_t selectors) {
        uint64_t bytes = uint64_t{high} << 32 | low;
        uint32_t result = 0;
        for (unsigned i = 0; i < 4; ++i, selectors >>= 4) {
          uint32_t byte = bytes >> 8 * (selectors & 7) & 0xff;
          bool replicateSign = (selectors & 8) != 0;
          result |= (replicateSign ? (byte >> 7) * 0xff : byte) << 8 * i;
        }
        return result;
      });
}

static unsigned bitLength(uint64_t value) {
  return value == 0 ? 0 : 64 - __builtin_clzll(value);
}

static Action decodePopc(Decoder &decoder) {
  return withUnsigned(decoder.type(), [&](auto tag) {
    return lanewise<uint32_t, decltype(tag)>(
        decoder, [](uint64_t a) { return __builtin_popcountll(a); });
  });
}

static Action decodeClz(Decoder &decoder) {
  return withUnsigned(decoder.type(), [&](auto tag) {
    using T = decltype(tag);
    return lanewise<uint32_t, T>(decoder,
                                 [](T a) { return kBitsOf<T> - bitLength(a); });
  });
}

static Action decodeBfind(Decoder &decoder) {
  bool fromTop = decoder.accept("shiftamt");
  return withInteger(decoder.type(), [&](auto tag) {
    using T = decltype(tag);
    return lanewise<uint32_t, T>(decoder, [=](T a) {
      unsigned length = bitLength(a >= T{0} ? a : ~a);
      return fromTop && length != 0 ? kBitsOf<T> - length : length - 1;
    });
  });
}

static Action decodeBrev(Decoder &decoder) {
  return withUnsigned(decoder.type(), [&](auto tag) {
    using T = decltype(tag);
    return lanewise<T, T>(decoder, [](T a) {
      T reversed = 0;
      for (unsigned i = 0; i < kBitsOf<T>; ++i)
        reversed = reversed << 1 | (a >> i & 1);
      return reversed;
    });
  });
}

void fp8gemm::sim::addBitInstructions(InstructionSet &set) {
  set.opcodes.insert({
      {"and", decodeLogic<std::bit_and<>>},
      {"or", decodeLogic<std::bit_or<>>},
      {"xor", decodeLogic<std::bit_xor<>>},
      {"not", decodeNot},
      {"lop3", decodeLop3},
      {"shl", decodeShl},
      {"shr", decodeShr},
      {"shf", decodeFunnelShift},
      {"bfe", decodeBfe},
      {"bfi", decodeBfi},
      {"szext", decodeSzext},
      {"prmt", decodePrmt},
      {"popc", decodePopc},
      {"clz", decodeClz},
      {"bfind", decodeBfind},
      {"brev", decodeBrev},
  });
}
