//===- Scheduling.h - Legal schedules, and the best -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_SCHEDULE_SCHEDULING_H
#define FP8GEMM_SCHEDULE_SCHEDULING_H

#include "fp8gemm/Schedule/Resources.h"

namespace mlir::fp8gemm {

constexpr int64_t kUsualTileK = 128;

/// Chooses each field that `schedule` leaves open. The result may be illegal.
Schedule completeSchedule(const Problem &problem, Schedule schedule,
                          const Target &target);

/// Why a complete schedule cannot be compiled, in words that a user can act
/// on; nothing if it can.
std::optional<std::string> explainIllegal(const Problem &problem,
                                          const Schedule &schedule,
                                          const Target &target);

/// The same for all but the SM's resources, and for the problem as the schedule
/// orients it.
std::optional<std::string> explainMismatch(const Problem &oriented,
                                           const Schedule &schedule);
/// Why `schedule` could not have `pivot`.
std::optional<std::string> explainPivot(const Problem &oriented,
                                        const Schedule &schedule);

struct Cost {
  double microseconds;
  /// What the main loop waits for most.
  StringRef limit;
  /// The tiles that the busiest CTA computes.
  int64_t waves;
};

/// Here and below, an `smCount` of 0 stands for the target's usual one.
Cost estimateCost(const Problem &problem, const Schedule &schedule,
                  const Target &target, int64_t smCount);

struct Candidate {
  Schedule schedule;
  Cost cost;
};

/// The legal schedules worth weighing, fastest first; none if nothing fits
/// into an SM.
SmallVector<Candidate> rankSchedules(const Problem &problem,
                                     const Target &target, int64_t smCount);

/// What to try after ptxas has spilled `schedule`. It serves the same sizes,
/// and sums along K in the same order.
std::optional<Schedule> findLeanerSchedule(const Problem &problem,
                                           const Schedule &schedule,
                                           const Target &target,
                                           int64_t smCount);

/// A schedule, and the ranges of M that it serves, in order.
struct Variant {
  SizeRanges ranges;
  Schedule schedule;

  bool serves(int64_t m) const {
    return llvm::any_of(ranges, [&](SizeRange range) {
      return range.begin <= m && m < range.end;
    });
  }
};

/// With the quantizer that feeds it, a layer needs at most 16 kernels.
constexpr size_t kMaxVariants = 15;

/// The variants that serve every M, in the order of their least; none if
/// nothing fits into an SM.
SmallVector<Variant> planVariants(const Problem &problem, const Target &target,
                                  int64_t smCount);

/// One way to compute a layer of experts.
struct LayerProblem {
  Problem gateUp, down;
  /// What a quantizer moves for each token; 0 if there is none.
  int64_t quantizedBytes;

  bool sorts() const { return down.grouping != Grouping::PerRow; }
};

/// The plan of a layer for a count of tokens in [begin, end).
struct LayerVariant {
  int64_t begin, end;
  /// Which of the ways it takes.
  size_t way;
  Schedule gateUp, down;
  /// For the count that it was chosen for.
  double microseconds;
};

/// The fastest plan for so many tokens; nothing if none fits into an SM.
std::optional<LayerVariant> planLayer(ArrayRef<LayerProblem> ways,
                                      int64_t tokens, int64_t topK,
                                      const Target &target, int64_t smCount);

/// The plans that serve every count of tokens, in order; likewise.
std::vector<LayerVariant> planLayerVariants(ArrayRef<LayerProblem> ways,
                                            int64_t topK, const Target &target,
                                            int64_t smCount);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_SCHEDULE_SCHEDULING_H
