//===- Reduction.h - Ways to combine two values -----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_SIMULATOR_INSTRUCTIONS_REDUCTION_H
#define FP8GEMM_LIB_SIMULATOR_INSTRUCTIONS_REDUCTION_H

#include "InstructionSet.h"

namespace fp8gemm::sim {

/// The operation of atom, red, redux and cp.reduce.
class Reduction {
public:
  enum Kind : std::uint8_t { Add, Min, Max, And, Or, Xor };

  static Kind decodeKind(Decoder &decoder) {
    return static_cast<Kind>(
        decoder.requireOneOf({"add", "min", "max", "and", "or", "xor"}));
  }

  Reduction(Kind kind, const Type &type) : kind(kind), type(&type) {
    if (type.bits < 16 || type.numElements() != 1 ||
        (type.isFloat() && kind != Add))
      unsupportedType(type);
  }

  /// An f32 sum in global memory flushes subnormals.
  uint64_t apply(uint64_t a, uint64_t b, bool inGlobalMemory = false) const {
    if (const FloatFormat *format = type->format) {
      auto flush = [&](double x) {
        return format == &kF32 && inGlobalMemory
                   ? flushSubnormal(static_cast<float>(x))
                   : x;
      };
      return format->encode(
          flush(flush(format->decode(a)) + flush(format->decode(b))));
    }
    switch (kind) {
    case Add:
      return a + b;
    case Min:
      return less(a, b) ? a : b;
    case Max:
      return less(a, b) ? b : a;
    case And:
      return a & b;
    case Or:
      return a | b;
    default:
      return a ^ b;
    }
  }

private:
  bool less(uint64_t a, uint64_t b) const {
    uint64_t flip = type->kind == Type::Signed ? uint64_t{1} << 63 : 0;
    return (extend(a, *type) ^ flip) < (extend(b, *type) ^ flip);
  }

  Kind kind;
  const Type *type;
};

} // namespace fp8gemm::sim

#endif // FP8GEMM_LIB_SIMULATOR_INSTRUCTIONS_REDUCTION_H
