//===- Target.h - What each chip can do -------------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_TARGET_TARGET_H
#define FP8GEMM_TARGET_TARGET_H

#include "fp8gemm/IR/Dialect.h"
#include "mlir/IR/Operation.h"

#include <array>

namespace mlir::fp8gemm {

/// What the instructions of one family of MMAs have in common.
struct TensorCore {
  /// The cycles for 64 rows of A with 128 bytes each: a narrow MMA waits for
  /// its operands, and a wide one runs at the peak.
  struct Rate {
    double fixedCycles, cyclesPerColumn, peakCyclesPerColumn;
  };

  MmaFamily family;
  int64_t m;
  MemorySpace operandSpace, accumulatorSpace;
  /// Where it takes an A that has been converted in registers.
  MemorySpace convertedSpace;
  Rate dense, sparse;
};

/// An MMA that a target has.
struct MmaInstruction {
  enum Trait : uint8_t {
    /// Its accumulator keeps about 13 bits.
    Narrow = 1,
    /// It can apply block scales, and then takes e2m1 too.
    BlockScales = 2,
    /// Above 32 columns, it takes only multiples of 16.
    CoarseColumns = 4,
    /// Its dense form has half the rate unless it applies scales.
    SlowUnscaled = 8,
  };

  const TensorCore &core;
  unsigned traits = 0;

  bool has(Trait trait) const { return (traits & trait) != 0; }
  bool usesTensorMemory() const {
    return core.accumulatorSpace == MemorySpace::Tensor;
  }
  /// Whether each warp loads the operands into registers.
  bool loadsOperands() const {
    return core.operandSpace == MemorySpace::Registers;
  }
  /// Whether the warps that start it must wait for its result.
  bool isAwaited() const { return !usesTensorMemory() && !loadsOperands(); }
};

/// A row of the target table, the only place that names a chip.
struct Target {
  enum Feature : uint8_t {
    /// TMA, and what came with it: clusters, dependent launch, `elect`,
    /// `stmatrix` and `setmaxnreg`.
    Tma = 1,
    Multicast = 2,
  };

  /// As ptxas spells it.
  StringLiteral name;
  /// Major * 10 + minor.
  int computeCapability;
  /// The PTX ISA that we emit and the oldest CUDA that compiles it, likewise.
  int ptxVersion;
  int minPtxasVersion;
  /// For FP8, for int8 and for 16-bit floats.
  const std::array<MmaInstruction, 3> &mmas;
  unsigned features;
  /// For one SM.
  int64_t sharedKilobytes;
  /// Of the chip's most common product. Only the cost model depends on them.
  int64_t usualSmCount;
  double terabytesPerSecond;

  bool has(Feature feature) const { return (features & feature) != 0; }
  const MmaInstruction &getMma(Type operand) const;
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
