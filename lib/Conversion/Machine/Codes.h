//===- Codes.h - Convert to and from 4 bits ---------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A code is the four bits of an element of f4E2M1FN or i4.
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_CONVERSION_MACHINE_CODES_H
#define FP8GEMM_CONVERSION_MACHINE_CODES_H

#include "Machine/Machine.h"

namespace mlir::fp8gemm {

/// Turns codes into bytes, four at a time.
///
/// A code is just what `prmt` takes as a selector: three bits pick one of eight
/// bytes, and the sign bit asks for that byte's sign instead. With bytes below
/// 128, that is a zero. So one lookup gives the bytes of the positive codes, a
/// second with the signs flipped gives the others, and their sum has all four.
class CodeTable {
public:
  /// For the elements' bits in an FP8 type.
  static CodeTable toFp8(ImplicitLocOpBuilder &b, Type code, Type fp8);
  /// For `offset + step * value`, which lies from 0 to 127.
  static CodeTable toIntegers(ImplicitLocOpBuilder &b, Type code,
                              int64_t offset, int64_t step);

  /// A table to e5m2, times an E8M0 scale at which its values stay normal.
  CodeTable scale(Int e8m0) const;
  /// Of the four codes in the low half of `codes`.
  Int lookUp(Int codes) const;

private:
  CodeTable(ImplicitLocOpBuilder &b, Type code, int64_t negativeFactor,
            function_ref<int64_t(float)> encode);

  ImplicitLocOpBuilder *b;
  /// Negative FP8 values are above 127 but even, so the table has their halves.
  int64_t negativeFactor;
  /// Each holds the bytes of four codes.
  SmallVector<Int, 4> words;
};

/// The code that is nearest to an f32, as an i32. NaN gives 0.
Int encodeCode(ImplicitLocOpBuilder &b, Value value, Type code);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_CONVERSION_MACHINE_CODES_H
