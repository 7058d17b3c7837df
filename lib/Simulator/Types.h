//===- Types.h - PTX's data types -------------------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_SIMULATOR_TYPES_H
#define FP8GEMM_LIB_SIMULATOR_TYPES_H

#include "FloatFormat.h"

#include <cstdint>
#include <string_view>

namespace fp8gemm::sim {

struct Type {
  enum Kind : std::uint8_t { Predicate, Bits, Unsigned, Signed, Float };

  std::string_view name;
  Kind kind;
  /// Of the whole value: 32 for f16x2.
  unsigned bits;
  /// Of one element of a floating-point type.
  const FloatFormat *format = nullptr;

  bool isFloat() const { return kind == Float; }
  bool isInteger() const { return kind == Unsigned || kind == Signed; }
  unsigned bytes() const { return bits / 8; }
  unsigned numElements() const { return format ? bits / format->bits() : 1; }
};

inline constexpr Type kTypes[] = {
    {"pred", Type::Predicate, 1},
    {"b8", Type::Bits, 8},
    {"b16", Type::Bits, 16},
    {"b32", Type::Bits, 32},
    {"b64", Type::Bits, 64},
    {"u8", Type::Unsigned, 8},
    {"u16", Type::Unsigned, 16},
    {"u32", Type::Unsigned, 32},
    {"u64", Type::Unsigned, 64},
    {"s8", Type::Signed, 8},
    {"s16", Type::Signed, 16},
    {"s32", Type::Signed, 32},
    {"s64", Type::Signed, 64},
    {"e4m3", Type::Float, 8, &kE4M3},
    {"e5m2", Type::Float, 8, &kE5M2},
    {"e4m3x2", Type::Float, 16, &kE4M3},
    {"e5m2x2", Type::Float, 16, &kE5M2},
    {"f16", Type::Float, 16, &kF16},
    {"bf16", Type::Float, 16, &kBF16},
    {"f16x2", Type::Float, 32, &kF16},
    {"bf16x2", Type::Float, 32, &kBF16},
    {"f32", Type::Float, 32, &kF32},
    {"f32x2", Type::Float, 64, &kF32},
    {"f64", Type::Float, 64, &kF64},
};

/// Null if there is none. The name has no leading dot.
inline const Type *findType(std::string_view name) {
  for (const Type &type : kTypes)
    if (type.name == name)
      return &type;
  return nullptr;
}

/// Widens the low `type.bits` bits of `value` as the type's sign asks.
inline uint64_t extend(uint64_t value, const Type &type) {
  unsigned unused = 64 - type.bits;
  if (type.kind == Type::Signed)
    return static_cast<int64_t>(value << unused) >> unused;
  return value << unused >> unused;
}

} // namespace fp8gemm::sim

#endif // FP8GEMM_LIB_SIMULATOR_TYPES_H
