//===- Numbers.h - The values of the elements' encodings --------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// Written from the formats' definitions, so that the reference shares no
// conversion with the compiler or the simulator.
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_TOOLS_FP8_RUN_NUMBERS_H
#define FP8GEMM_TOOLS_FP8_RUN_NUMBERS_H

#include "fp8gemm/Runtime/Tensor.h"

namespace fp8gemm::run {

using runtime::ElementType;

double decode(ElementType type, uint32_t bits);

/// Rounds to the nearest finite value, with ties to even. For E8M0, `value`
/// must be a power of two in its range, or NaN. An integer's NaN is its least
/// value.
uint32_t encode(ElementType type, double value);

double getLargest(ElementType type);

/// The elements of which a byte holds two.
enum class Packed : uint8_t { E2M1, Int4 };

double decode(Packed type, uint32_t bits);
/// Rounds to the nearest value, with ties to even. NaN becomes 0.
uint32_t encode(Packed type, double value);
inline double getLargest(Packed type) { return decode(type, 7); }

/// Rounds to a floating-point type as IEEE does, so possibly to an infinity.
double roundOrOverflow(ElementType type, double value);

/// Brings `value` into the range of a type of 8 bits. Wider ones leave it
/// alone.
double saturate(ElementType type, double value);

/// The most by which rounding to `type` changes `value`.
double getHalfUlp(ElementType type, double value);

} // namespace fp8gemm::run

#endif // FP8GEMM_TOOLS_FP8_RUN_NUMBERS_H
