//===- Quantization.h - The arithmetic of quantizing ------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Every kernel that quantizes does it with these functions, so that all give
// the same bits. Scalars are f32, and `element` is f8E4M3FN, f8E5M2 or i8.
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_CONVERSION_MACHINE_QUANTIZATION_H
#define FP8GEMM_LIB_CONVERSION_MACHINE_QUANTIZATION_H

#include "Machine/Machine.h"

namespace mlir::fp8gemm {

Value getFloat(ImplicitLocOpBuilder &b, float constant);
Int toBits(ImplicitLocOpBuilder &b, Value scalar);
Value fromBits(ImplicitLocOpBuilder &b, Value bits);

struct BlockScale {
  /// What is stored, and what the block is multiplied by.
  Value scale, inverse;
};

/// The scale that takes `amax` to the limit of `element`: at least 2^-126, and
/// NaN unless `amax` is finite.
BlockScale computeScale(ImplicitLocOpBuilder &b, Value amax, Type element);
/// The same, rounded up to a power of two.
BlockScale computePowerOfTwoScale(ImplicitLocOpBuilder &b, Value amax,
                                  Type element);

/// The E8M0 byte of a power of two or of NaN.
Value encodeE8M0(ImplicitLocOpBuilder &b, Value scale);
Value decodeE8M0(ImplicitLocOpBuilder &b, Value byte);
/// A scale of E8M0 or of 16 or 32 bits, as f32. `stored` may be its bits.
Value decodeScale(ImplicitLocOpBuilder &b, Type type, Value stored);
Value loadScale(ImplicitLocOpBuilder &b, Type type, Value address);

/// Rounds two values to `element`. The first is the low byte of the resulting
/// i16.
Value quantizePair(ImplicitLocOpBuilder &b, Value first, Value second,
                   Type element);
/// The values of the low and the high byte of an i16, as f32, f16 or bf16. Each
/// holds them exactly.
std::array<Value, 2> decodePair(ImplicitLocOpBuilder &b, Value pair,
                                Type element, Type result);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_MACHINE_QUANTIZATION_H
