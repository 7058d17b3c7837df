//===- Target.h - What each chip can do -------------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_TARGET_TARGET_H
#define FP8GEMM_TARGET_TARGET_H

#include "fp8gemm/IR/Dialect.h"
#include "mlir/IR/Operation.h"

namespace mlir::fp8gemm {

/// A row of the target table, the only place that names a chip.
struct Target {
  enum Feature : uint8_t {
    /// TMA, and what came with it: clusters, dependent launch, `elect`,
    /// `stmatrix` and `setmaxnreg`.
    Tma = 1,
    Multicast = 2,
    /// FP8 MMAs apply E8M0 scales.
    BlockScales = 4,
    /// FP8 MMAs sum with the precision of f32.
    WideAccumulator = 8,
  };

  /// As ptxas spells it.
  StringLiteral name;
  /// Major * 10 + minor.
  int computeCapability;
  /// The PTX ISA that we emit and the oldest CUDA that compiles it, likewise.
  int ptxVersion;
  int minPtxasVersion;
  MmaFamily floatMma, integerMma;
  unsigned features;
  /// For one SM.
  int64_t sharedKilobytes;
  /// Of the chip's most common product. Only the cost model depends on them.
  int64_t usualSmCount;
  double terabytesPerSecond;

  static constexpr int64_t kRegisters = 65536;

  bool has(Feature feature) const { return (features & feature) != 0; }
  MmaFamily getMma(Type operand) const {
    return operand.isInteger() ? integerMma : floatMma;
  }
  /// Each resident CTA costs a kilobyte on top of its own.
  int64_t getSharedBytesPerCta(int64_t ctasPerSm) const {
    return sharedKilobytes * 1024 / ctasPerSm - 1024;
  }
};

/// Finds a target by any usual spelling: "sm_90a", "sm_90", "90", "9.0". A chip
/// that is newer than its family's rows gets the family's target. The empty
/// name gives the default. Reports an unknown name at `loc`.
const Target *lookupTarget(StringRef name, Location loc);

/// The target that the closest module around `op`, or `op` itself, names.
const Target *getTarget(Operation *op);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_TARGET_TARGET_H
