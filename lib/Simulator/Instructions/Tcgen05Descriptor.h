//===- Tcgen05Descriptor.h - An MMA's instruction descriptor ----*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_SIMULATOR_INSTRUCTIONS_TCGEN05DESCRIPTOR_H
#define FP8GEMM_LIB_SIMULATOR_INSTRUCTIONS_TCGEN05DESCRIPTOR_H

#include "MmaElements.h"

namespace fp8gemm::sim {

/// What the opcode of a tcgen05.mma says.
struct MmaForm {
  enum Kind : std::uint8_t {
    Float8,
    Float16,
    Integer,
    BlockScaled,
    Mxf4,
    Nvf4
  };

  Kind kind;
  unsigned ctaGroup;
  bool isSparse;
  ScaleVector scales;
};

/// What its instruction descriptor adds.
struct InstructionDescriptor {
  /// Fails on a bit that is reserved, unsupported or at odds with the form.
  InstructionDescriptor(uint32_t bits, MmaForm form);

  /// Of the whole MMA, in both CTAs of a pair.
  unsigned m, n;
  OperandValues valuesA, valuesB;
  bool saturate = false;
  /// Which byte of a cell holds the scale.
  unsigned scaleByteA = 0, scaleByteB = 0;
};

} // namespace fp8gemm::sim

#endif // FP8GEMM_LIB_SIMULATOR_INSTRUCTIONS_TCGEN05DESCRIPTOR_H
