//===- Target.h - What each chip can do -------------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_TARGET_TARGET_H
#define FP8GEMM_TARGET_TARGET_H

#include "mlir/IR/Operation.h"

namespace mlir::fp8gemm {

/// A row of the target table, the only place that names a chip.
struct Target {
  /// As ptxas spells it.
  StringLiteral name;
  /// Major * 10 + minor.
  int computeCapability;
  /// The PTX ISA that we emit and the oldest ptxas that we accept, likewise.
  int ptxVersion;
  int minPtxasVersion;
  /// Of the chip's most common product. Only the cost model depends on it.
  int64_t usualSmCount;
  /// For one SM. Each resident CTA costs `reservedSharedBytes` on top of its
  /// own.
  int64_t sharedBytes;
  int64_t reservedSharedBytes;
  int64_t registers;

  int64_t getSharedBytesPerCta(int64_t ctasPerSm) const {
    return sharedBytes / ctasPerSm - reservedSharedBytes;
  }
};

/// Finds a target by any usual spelling: "sm_90a", "sm_90", "90", "9.0". The
/// empty name gives the default. Reports an unknown name at `loc`.
const Target *lookupTarget(StringRef name, Location loc);

/// The target that the closest module around `op`, or `op` itself, names.
const Target *getTarget(Operation *op);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_TARGET_TARGET_H
