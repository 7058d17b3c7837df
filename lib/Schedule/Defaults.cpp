//===- Defaults.cpp - The fields that a schedule leaves open --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Schedule/Scheduling.h"

using namespace mlir;
using namespace mlir::fp8gemm;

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

/// The same by bisection, where all that is smaller than a fitting value fits
/// too.
static void bisect(int64_t &field, int64_t least, int64_t most,
                   function_ref<bool()> fits) {
  if (field != Schedule::kAuto)
    return;
  while (least < most) {
    field = (least + most + 1) / 2;
    if (fits())
      least = field;
    else
      most = field - 1;
  }
  field = least;
}

static void completeRegisters(const Problem &problem, Schedule &s,
                              const Target &target) {
  auto fits = [&] {
    Schedule trial = s;
    setDefault(trial.overlap, 0);
    return !explainMismatch(problem, trial) &&
           fitsRegisters(problem, trial, target);
  };
  maximize(s.mmaN, s.tileN % 16 == 0 ? 16 : 8, s.tileN,
           [&] { return s.mmaN % 8 == 0 && s.tileN % s.mmaN == 0 && fits(); });
  // An MMA also waits for its metadata, or for the conversion of A.
  bool waitsForMmas = (problem.promotes || problem.a.mustComeFirst()) &&
                      problem.mma->isAwaited();
  // Two groups cover each other's short promotions better by themselves.
  bool isCovered = s.mathGroups > 1 &&
                   s.getGroupRows() * s.tileN <= 96 * kMmaRows && !s.swap &&
                   !problem.a.isSparse && !problem.b.scalesEachRow(s.tileN);
  maximize(s.overlap, 0, waitsForMmas && !isCovered, fits);

  // MMAs overlap only within one iteration of the unrolled loop.
  bool isLong = s.mathGroups > 1 && s.splitK == 1 &&
                (s.overlap || !problem.b.scalesEachRow(s.tileN)) &&
                problem.k % (8 * s.tileK) == 0;
  // With several partial sums in a step, ptxas would load the scales of so many
  // ahead that a large tile spills.
  bool isCrowded =
      s.mathGroups > 1 && !s.overlap && !isCovered &&
      getPartialK(problem.a.block, problem.b.block, s.tileK) < s.tileK;
  // Decoding makes each step long enough.
  if (problem.a.isDecoded() && waitsForMmas)
    setDefault(s.unroll, s.overlap ? 2 * kUsualTileK / s.tileK : 1);
  // The quantizer leaves no registers for a longer loop.
  if (problem.fusesQuantizer())
    setDefault(s.unroll, 2);
  setDefault(s.unroll, !waitsForMmas || isCrowded ? 1 : isLong ? 8 : 4);
}

static void completeSharedMemory(const Problem &problem, Schedule &s,
                                 const Target &target) {
  // Only TMA can still be reading one buffer while the next fills.
  int64_t stores = target.has(Target::Tma)
                       ? std::min<int64_t>(countStores(problem, s), 16)
                       : 1;
  auto fitsWith = [&](int64_t storeBuffers) {
    Schedule trial = s;
    setDefault(trial.storeBuffers, storeBuffers);
    return fitsSharedMemory(problem, trial, target);
  };
  // Only what has a buffer can be deferred, or read ahead. That pays more than
  // a fourth stage where most loads hit in L2, and a step takes long.
  bool readsAhead = problem.mma->isAwaited() && buffersReads(problem, s);
  if ((s.holdStores || readsAhead) && s.stages == Schedule::kAuto &&
      !problem.a.isSparse && problem.resultBytes <= 2 &&
      problem.getTypicalRows(problem.a) >= 768) {
    s.stages = 3;
    bisect(s.storeBuffers, 1, stores, [&] { return fitsWith(1); });
    s.stages = Schedule::kAuto;
  }
  // Past four stages, it pays more to have buffers for half of the stores.
  bisect(s.stages, 2, 16, [&] {
    return fitsWith(s.stages > 4 ? std::max<int64_t>(stores / 2, 1) : 1);
  });
  bisect(s.storeBuffers, 1, stores, [&] { return fitsWith(1); });
}

static double countResultElements(const Problem &problem) {
  return static_cast<double>(problem.countActiveGroups()) *
         problem.getTypicalRows(problem.a) * problem.getTypicalRows(problem.b);
}

/// Whether each group has a matrix of 16 bits to store, and perhaps only a step
/// or two in which to compute it.
static bool storesGradientsOfExperts(const Problem &problem) {
  return problem.grouping == Grouping::AlongK && !problem.accumulate &&
         problem.resultBytes <= 2;
}

/// A CTA must have a next tile. It measures slower for small groups, which wait
/// for their weights anyway, and for other groups along K. A loop has no
/// registers to spare for it if it converts integers to promote them, or runs
/// beside a fused quantizer.
static bool shouldHoldStores(const Problem &problem, const Schedule &s,
                             const Target &target) {
  return problem.mma->isAwaited() && s.splitK == 1 && !s.fuseQuantizer &&
         !(problem.isInteger && problem.promotes) &&
         problem.countMatrices() == 0 && !problem.b.hasSoftmax &&
         !problem.a.isScattered && !problem.b.isScattered &&
         (problem.grouping != Grouping::AlongK ||
          storesGradientsOfExperts(problem)) &&
         (!problem.grouping || problem.getTypicalRows(problem.a) > 256) &&
         countResultElements(problem) >
             1.5 * target.usualSmCount * s.tileM * s.tileN;
}

/// A result that cannot stay in L2 should not push out operands that can.
static bool shouldEvictResult(const Problem &problem, const Target &target) {
  constexpr double kMoreThanL2 = 64 << 20;
  double bytes = countResultElements(problem) * problem.resultBytes;
  double operands =
      static_cast<double>(problem.countActiveGroups()) *
      (problem.getTypicalRows(problem.a) + problem.getTypicalRows(problem.b)) *
      problem.getTypicalK() * problem.b.bits / 8;
  // Their K is only a guess, and a long one loses nothing.
  if (storesGradientsOfExperts(problem))
    operands = 0;
  return target.has(Target::Tma) && !problem.accumulate &&
         bytes >= std::max(kMoreThanL2, 4 * operands);
}

/// Large 16-bit tiles would leave room for too few stages.
static int64_t chooseTileK(const Problem &oriented, const Schedule &s,
                           const Target &target) {
  if (oriented.scalesInMma)
    return oriented.scaledK;
  // TMA reads memory fastest in rows of 128 bytes. Such a step must leave room
  // for several stages, and not be mostly padding at the end of a short K.
  constexpr int64_t kLong = 2 * kUsualTileK;
  bool isSmall = s.tileN * oriented.b.mmaBits <= 32 * 16 &&
                 s.tileM * oriented.a.parts <= 256;
  if (oriented.convertsInto(MemorySpace::Registers) && isSmall &&
      oriented.a.storedScaleK > kUsualTileK && target.has(Target::Tma) &&
      (oriented.k % kLong == 0 || oriented.k > 8 * kLong))
    return kLong;
  if (oriented.b.mmaBits == 8 ||
      (oriented.isBatchInvariant && oriented.promotes))
    return kUsualTileK;
  int64_t stage = s.tileM * oriented.a.getRowBytes(kUsualTileK) *
                      (oriented.convertsInto(MemorySpace::Shared)
                           ? 1 + oriented.a.mmaBits / oriented.a.bits
                           : 1) +
                  s.tileN * oriented.b.getRowBytes(kUsualTileK);
  return 4 * stage <= target.getSharedBytesPerCta(1) ? kUsualTileK
                                                     : kUsualTileK / 2;
}

static int64_t chooseRaster(const Problem &problem, const Schedule &s) {
  // With a K split, neighboring clusters had better share the larger operand.
  if (s.splitK > 1 && s.tileM > s.tileN)
    return 1;
  // Raster groups of about this many rows make the tiles of one wave a square.
  constexpr int64_t kSide = 2048;
  int64_t rows = kSide;
  // A wave is about as wide as such a result anyway.
  bool isNarrow = problem.b.rows <= kSide * 5 / 4;
  if (storesGradientsOfExperts(problem) && isNarrow)
    return 1;
  if (!problem.grouping && !s.swap && problem.a.rows > kSide) {
    // A pivot takes two rows.
    if (isNarrow)
      return s.pivot == 1 ? 2 : 1;
    // Twice the raster group still stays in L2, and B is read half as often.
    if (problem.k <= kSide)
      rows *= 2;
  }
  return std::min<int64_t>(rows / (s.tileM * s.clusterM), 64);
}

/// A prefetch holds up the first loads, so the more that the MMAs limit a
/// kernel, the less of one pays.
static int64_t choosePrefetch(const Problem &problem, const Schedule &s) {
  int64_t kilobytes = problem.a.rows <= 64    ? 48
                      : problem.a.rows <= 128 ? 32
                                              : 10;
  int64_t stepBytes = countWeightBytes(problem.orient(s), s);
  return std::clamp<int64_t>(llvm::divideNearest(kilobytes << 10, stepBytes), 1,
                             8);
}

Schedule fp8gemm::completeSchedule(const Problem &problem, Schedule s,
                                   const Target &target) {
  setDefault(s.swap, problem.b.mustComeFirst() && !s.dequantize);
  setDefault(s.tileK, chooseTileK(problem.orient(s), s, target));
  setDefault(s.mathGroups, s.tileM <= kMmaRows ? 1 : 2);
  setDefault(s.clusterM, 1);
  setDefault(s.clusterN, 1);
  setDefault(s.splitK, 1);
  setDefault(s.keepLogits, 0);
  setDefault(s.ctasPerSm, 1);
  setDefault(s.raster, chooseRaster(problem, s));

  // Weights that are read once should not push others out of L2. With groups,
  // the hint measures up to 10% slower.
  bool isReadOnce =
      !problem.grouping &&
      problem.a.rows <= (s.swap ? s.tileN * s.clusterN : s.tileM * s.clusterM);
  setDefault(s.evictA, s.swap && isReadOnce);
  setDefault(s.evictB, !s.swap && isReadOnce);
  setDefault(s.evictResult, shouldEvictResult(problem, target));
  setDefault(s.holdStores, shouldHoldStores(problem, s, target));

  Problem oriented = problem.orient(s);
  // A cluster saves most by sharing the larger operand, or else the weights.
  setDefault(s.pivot,
             problem.grouping &&
                 s.tileN * oriented.b.parts >= s.tileM * oriented.a.parts &&
                 !explainPivot(oriented, s));
  completeRegisters(oriented, s, target);
  completeSharedMemory(oriented, s, target);
  // A CTA that starts beside the previous kernel's would ask too soon, while
  // memory is busy.
  bool startsLate = isReadOnce && target.has(Target::Tma) &&
                    !leavesRoomForNextKernel(oriented, s, target);
  // With so many scales of both kinds to load, it measures 12% slower.
  bool isCrowded = oriented.a.isDecoded() && s.tileN > kMmaRows &&
                   oriented.b.scalesEachRow(s.tileN) && s.splitK == 1;
  setDefault(s.prefetch,
             startsLate && !isCrowded ? choosePrefetch(problem, s) : 0);
  return s;
}
