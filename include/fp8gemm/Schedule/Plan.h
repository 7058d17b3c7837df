//===- Plan.h - The roles, channels and buffers of a kernel -----*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Legality sums the plan, and the passes build it.
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_SCHEDULE_PLAN_H
#define FP8GEMM_SCHEDULE_PLAN_H

#include "fp8gemm/Schedule/Problem.h"

namespace mlir::fp8gemm {

/// The roles, in the order of their warps.
namespace roles {
/// Runs the MMAs unless they have a role of their own, and the epilogue.
constexpr StringLiteral kMath = "math";
/// Quantizes the weights, or converts an operand that the MMAs cannot take from
/// registers.
constexpr StringLiteral kConvert = "convert";
constexpr StringLiteral kOperands = "operands";
/// Copies gathered or padded rows, where `operands` is the one thread that
/// drives TMA.
constexpr StringLiteral kGather = "gather";
constexpr StringLiteral kScales = "scales";
/// Takes over the scales that cover blocks of rows.
constexpr StringLiteral kBlockScales = "block_scales";
/// Issues the MMAs into tensor memory.
constexpr StringLiteral kMma = "mma";
} // namespace roles

/// The names of the channels and buffers that a pass looks up.
namespace allocations {
/// What a role takes in each step along K, or once for each tile.
constexpr StringLiteral kMathStep = "math.step", kConvertStep = "convert.step",
                        kMmaStep = "mma.step";
/// The weights that a fused quantizer has written, with their scale.
constexpr StringLiteral kQuantized = "math.quantized";
constexpr StringLiteral kMathTile = "math.tile";
constexpr StringLiteral kAccumulators = "math.accumulator";
/// Carries the epilogue's matrices into the buffers of the stores.
constexpr StringLiteral kInputs = "inputs";
constexpr StringLiteral kStores = "stores";
} // namespace allocations

/// How the SM's registers are shared out.
struct RolePlan {
  struct Role {
    StringRef name;
    int64_t warps;
    bool isElected = false;
  };

  RolePlan(const Problem &oriented, const Schedule &schedule,
           const Target &target);

  SmallVector<Role, 6> roles;
  /// Of one thread.
  int64_t mathRegisters;
  /// Set if the other roles hand registers to the math groups (setmaxnreg).
  std::optional<int64_t> producerRegisters;
  /// What `convert` keeps then.
  int64_t converterRegisters = 0;
};

/// How the CTA's shared memory is shared out.
struct MemoryPlan {
  struct Allocation {
    StringRef name;
    /// The slots or buffers, and the size of each with its barriers.
    int64_t count, bytes;
  };

  MemoryPlan(const Problem &oriented, const Schedule &schedule,
             const Target &target);

  int64_t countBytes() const;

  SmallVector<Allocation, 8> channels, buffers;
};

/// Both plans, as the kernel carries them.
PlanAttr getPlan(MLIRContext *context, const Problem &oriented,
                 const Schedule &schedule, const Target &target);

// The plan and the passes both take their sizes from these.

/// The operands of `warp_channel.create`.
struct WarpChannels {
  /// Each warp whose rows a CTA sums gets a part from every other CTA.
  static WarpChannels forSplitK(int64_t warps, int64_t splits,
                                int64_t accumulatorsPerThread) {
    return {llvm::divideCeilSigned(warps, splits), 1,
            (splits - 1) * accumulatorsPerThread * kWarpSize * 4};
  }
  /// Each CTA sends a warp a value for each of its rows, and may be a tile
  /// ahead.
  static WarpChannels forRowReduction(int64_t warps, int64_t ctas) {
    return {warps, 2, ctas * kWarpRows * 4};
  }
  static WarpChannels forInputs(int64_t warps) { return {warps, 1, 0}; }

  int64_t count, stages, bytes;
};

/// A reduction over rows has each warp's f32 for each column.
constexpr int64_t getColumnReductionBytes(int64_t rows, int64_t columns) {
  return rows / kWarpRows * columns * 4;
}
/// `tile.amax` has a word for each warp, for this step and for the next.
constexpr int64_t kAmaxBytes = 2 * kWarpsPerGroup * 4;
/// A table of groups has two i32 for each group's start, and for the end.
constexpr int64_t getGroupTableBytes(int64_t groups) {
  return (groups + 1) * 8;
}
/// Each warp has its own rows of a store's buffer.
constexpr int64_t kWarpStoreBytes = kWarpRows * kSwizzleBytes;
/// The scales that a tile starts before its first row, at most, so that TMA
/// finds them aligned.
constexpr int64_t kLeadingScales = kCopyAlignment / 4;

/// The accumulators that tensor memory holds at once, which may be none.
int64_t countAccumulatorSlots(const Problem &oriented,
                              const Schedule &schedule);
/// The accumulators of one math thread.
inline int64_t countAccumulators(const Problem &oriented,
                                 const Schedule &schedule) {
  return oriented.countProducts() * schedule.getGroupRows() * schedule.tileN /
         (kWarpsPerGroup * kWarpSize);
}

} // namespace mlir::fp8gemm

#endif // FP8GEMM_SCHEDULE_PLAN_H
