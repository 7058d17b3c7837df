//===- Legality.cpp - Which schedules can be compiled ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Target/Scheduling.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::fp8gemm;
using llvm::formatv;

static std::optional<std::string> explainShape(const Schedule &s) {
  if (s.tileM % kMmaRows != 0)
    return formatv(
        "the tile has {0} rows, but an MMA has {1}: use 64, 128, 192 "
        "or 256, or `swap = true` for few rows",
        s.tileM, kMmaRows);
  if (s.tileM % (s.mathGroups * kMmaRows) != 0)
    return formatv("{0} math groups cannot share {1} rows in MMAs of {2}: set "
                   "`math_groups = {3}`",
                   s.mathGroups, s.tileM, kMmaRows,
                   s.tileM == 256 ? 2 : s.tileM / kMmaRows);
  if (s.tileN % (8 * s.clusterM) != 0)
    return formatv("the tile has {0} columns, but needs a multiple of {1}{2}",
                   s.tileN, 8 * s.clusterM,
                   s.clusterM > 1 ? " for the cluster to share them" : "");
  if (s.mmaN % 8 != 0 || s.tileN % s.mmaN != 0)
    return formatv("mma_n is {0}, but must be a multiple of 8 that divides the "
                   "tile's {1} columns",
                   s.mmaN, s.tileN);
  if (s.splitK > 1 && s.clusterM * s.clusterN > 1)
    return std::string("a cluster either splits K or shares operands: set "
                       "`split_k = 1` or `cluster = [1, 1]`");
  return std::nullopt;
}

static std::optional<std::string> explainGroups(const Problem &problem,
                                                const Schedule &s) {
  if (problem.grouping && s.splitK > 1)
    return std::string("groups cannot split K: set `split_k = 1`");
  for (auto [side, rows] : {std::pair(problem.a, s.tileM * s.clusterM),
                            std::pair(problem.b, s.tileN * s.clusterN)})
    if (side.grouping == Grouping::RowIds && kGroupAlignment % rows != 0)
      return formatv("row ids may change every {0} rows, but a cluster would "
                     "span {1}: use a size that divides {0}",
                     kGroupAlignment, rows);
  return std::nullopt;
}

static bool fitsRegisters(const Problem &problem, const Schedule &s,
                          const Target &target) {
  return estimateRegisters(problem, s) <= getRegisterBudget(s, target).math;
}

static bool fitsSharedMemory(const Problem &problem, const Schedule &s,
                             const Target &target) {
  return countSharedBytes(problem, s) <=
         target.getSharedBytesPerCta(s.ctasPerSm);
}

std::optional<std::string> fp8gemm::explainIllegal(const Problem &problem,
                                                   const Schedule &s,
                                                   const Target &target) {
  if (std::optional<std::string> reason = explainShape(s))
    return reason;
  Problem oriented = problem.orient(s);
  if (std::optional<std::string> reason = explainGroups(oriented, s))
    return reason;
  if (!fitsRegisters(oriented, s, target))
    return formatv("a math thread would need about {0} registers, but has {1}: "
                   "use a smaller tile or mma_n",
                   estimateRegisters(oriented, s),
                   getRegisterBudget(s, target).math);
  if (!fitsSharedMemory(oriented, s, target))
    return formatv(
        "a CTA would need {0} bytes of shared memory, but has {1} on "
        "{2}: use fewer stages or a smaller tile",
        countSharedBytes(oriented, s), target.getSharedBytesPerCta(s.ctasPerSm),
        target.name);
  return std::nullopt;
}

bool fp8gemm::leavesRoomForNextKernel(const Problem &problem, const Schedule &s,
                                      const Target &target) {
  Problem oriented = problem.orient(s);
  Schedule doubled = s;
  doubled.ctasPerSm *= 2;
  return !getRegisterBudget(s, target).producer &&
         fitsRegisters(oriented, doubled, target) &&
         fitsSharedMemory(oriented, doubled, target);
}

//===----------------------------------------------------------------------===//
// Defaults
//===----------------------------------------------------------------------===//

static void setDefault(int64_t &field, int64_t value) {
  if (field == Schedule::kAuto)
    field = value;
}

/// Gives an open field the largest value in [least, most] that `fits`, or else
/// the least.
static void maximize(int64_t &field, int64_t least, int64_t most,
                     function_ref<bool()> fits) {
  if (field != Schedule::kAuto)
    return;
  for (field = most; field > least && !fits();)
    --field;
}

static void completeRegisters(const Problem &problem, Schedule &s,
                              const Target &target) {
  auto fits = [&] {
    Schedule trial = s;
    setDefault(trial.overlap, 0);
    return !explainShape(trial) && fitsRegisters(problem, trial, target);
  };
  maximize(s.mmaN, std::min<int64_t>(s.tileN, 8), s.tileN, fits);
  maximize(s.overlap, 0, problem.promotes(), fits);
  // MMAs overlap only within one iteration of the unrolled loop.
  setDefault(s.unroll, problem.promotes() ? 4 : 1);
}

static void completeSharedMemory(const Problem &problem, Schedule &s,
                                 const Target &target) {
  // A transposed result has no contiguous rows to stage.
  if (s.swap)
    setDefault(s.storeBuffers, 0);
  auto fits = [&] {
    Schedule trial = s;
    setDefault(trial.storeBuffers, 1);
    return fitsSharedMemory(problem, trial, target);
  };
  maximize(s.stages, 2, 16, fits);
  maximize(s.storeBuffers, 1, std::min<int64_t>(countStores(problem, s), 16),
           fits);
}

Schedule fp8gemm::completeSchedule(const Problem &problem, Schedule s,
                                   const Target &target) {
  setDefault(s.swap, 0);
  setDefault(s.mathGroups, s.tileM <= kMmaRows ? 1 : 2);
  setDefault(s.clusterM, 1);
  setDefault(s.clusterN, 1);
  setDefault(s.splitK, 1);
  setDefault(s.ctasPerSm, 1);
  // Bands of about 2048 rows make the tiles of one wave a square.
  setDefault(s.raster, std::min<int64_t>(2048 / (s.tileM * s.clusterM), 64));

  // An operand that is read once should not push others out of L2.
  int64_t rows = problem.getTypicalRows(problem.a);
  bool isReadOnce =
      rows <= (s.swap ? s.tileN * s.clusterN : s.tileM * s.clusterM);
  setDefault(s.evictA, s.swap && isReadOnce);
  setDefault(s.evictB, !s.swap && isReadOnce);

  Problem oriented = problem.orient(s);
  completeRegisters(oriented, s, target);
  completeSharedMemory(oriented, s, target);
  return s;
}
