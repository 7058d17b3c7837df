//===- Resources.cpp - What a schedule takes from an SM -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Schedule/Resources.h"

using namespace mlir;
using namespace mlir::fp8gemm;

static constexpr int64_t kGroupThreads = kWarpsPerGroup * kWarpSize;

SmallVector<int64_t> fp8gemm::getBoxWidths(int64_t columns,
                                           int64_t elementBytes) {
  SmallVector<int64_t> widths;
  for (int64_t width = kSwizzleBytes / elementBytes; width >= 8; width /= 2)
    for (; columns >= width; columns -= width)
      widths.push_back(width);
  return widths;
}

int64_t fp8gemm::countStores(const Problem &problem, const Schedule &schedule) {
  int64_t fragments =
      schedule.getGroupRows() / kMmaRows * (schedule.tileN / schedule.mmaN);
  return fragments *
         llvm::range_size(getBoxWidths(schedule.mmaN, problem.resultBytes));
}

bool fp8gemm::buffersReads(const Problem &problem, const Schedule &schedule) {
  int64_t matrices = problem.countMatrices();
  return matrices <= kMaxBufferedMatrices &&
         matrices * schedule.getGroupRows() * schedule.tileN >
             kMaxHoistedElements;
}

bool fp8gemm::readsLate(const Problem &problem, const Schedule &schedule) {
  int64_t stores = countStores(problem, schedule);
  return buffersReads(problem, schedule) &&
         (schedule.splitK > 1 || std::min(schedule.storeBuffers, stores) <
                                     problem.countMatrices() * stores);
}

/// Fragments side by side share their rows of A, which then all stay.
static int64_t countConvertedRegisters(const Problem &problem,
                                       const Schedule &schedule) {
  int64_t sizeK =
      problem.promotes
          ? getPartialK(problem.a.block, problem.b.block, schedule.tileK)
          : schedule.tileK;
  if (problem.a.isDecoded() && !problem.promotes &&
      schedule.mmaN == schedule.tileN)
    sizeK = std::min(sizeK, kDecodedRowBytes * 8 / problem.a.mmaBits);
  int64_t rows = kMmaRows * (1 + schedule.overlap);
  if (schedule.mmaN < schedule.tileN)
    rows = schedule.getGroupRows() + kMmaRows * schedule.overlap;
  return rows * sizeK * problem.a.mmaBits / 32 / kGroupThreads;
}

int64_t fp8gemm::estimateRegisters(const Problem &problem,
                                   const Schedule &schedule) {
  // Addresses, counters, row scales and metadata.
  int64_t overhead = problem.a.isSparse ? 40 : 32;
  int64_t accumulators = countAccumulators(problem, schedule);
  // A warp's own MMAs take their operands and scales from registers.
  if (problem.mma->loadsOperands())
    overhead += 40;
  int64_t fragment = kMmaRows * schedule.mmaN / kGroupThreads;
  int64_t mainLoop = problem.promotes ? fragment * (1 + schedule.overlap) : 0;
  if (problem.b.scalesEachRow(schedule.tileN)) {
    // A scale for each column, and as many products with the rows' own scales.
    // ptxas also loads those of later fragments early.
    int64_t columnFragments = schedule.tileN / schedule.mmaN * problem.b.parts;
    mainLoop +=
        problem.a.scalesEachRow(schedule.tileM) ? fragment : fragment / 2;
    mainLoop += columnFragments > 2 ? 16 : 0;
  } else if (variesAlongK(problem.b.block)) {
    mainLoop += schedule.mmaN / problem.b.getScaleStep(schedule.tileN);
  }

  if (problem.convertsInto(MemorySpace::Registers))
    mainLoop += countConvertedRegisters(problem, schedule);

  // Column scales and what is read from memory, for one store. A lean epilogue
  // fits into what the main loop leaves.
  bool isLean = problem.mma->isAwaited() && !problem.promotes &&
                problem.countProducts() == 1 && problem.b.vectors == 0 &&
                problem.b.resultBlock == 0 && problem.matrices == 0 &&
                !problem.accumulate;
  int64_t epilogue =
      std::min<int64_t>(fragment, 32) *
      (!isLean + problem.accumulate + std::min<int64_t>(problem.matrices, 1));
  // A reduction needs all of a tile at once, and so all of those matrices and
  // their addresses. Gated products have become one by then.
  if (problem.matrices != 0 &&
      problem.a.countReductions() + problem.b.countReductions() != 0)
    epilogue = std::max(epilogue, 3 * accumulators / problem.countProducts() -
                                      accumulators);
  // A softmax holds all of a tile until it is stored, and f32 takes twice the
  // stores and their addresses.
  if (problem.b.hasSoftmax && problem.resultBytes == 4)
    epilogue = std::max<int64_t>(epilogue, accumulators / 8);
  // A reduction over rows gives a value for each of the thread's columns.
  if (problem.a.countReductions() != 0)
    epilogue += schedule.tileN / 2;
  // Each CTA of a cluster sends a value for each of the thread's two rows.
  if (int64_t ctas = problem.countRowCtas(schedule); ctas > 1)
    epilogue += 2 * ctas;
  // The other CTAs' parts are loaded well ahead of their use.
  if (schedule.splitK > 2)
    epilogue += accumulators * 3 / 4;
  return accumulators + std::max(mainLoop, epilogue) + overhead;
}

/// ptxas computes addresses and loads scales further ahead than the estimate
/// allows for. These limits are where it began to spill in random problems.
static int64_t countSafeAccumulators(const Problem &p, const Schedule &s) {
  int64_t matrices = p.countMatrices();
  bool scalesColumns = p.b.scalesEachRow(s.tileN);
  bool reducesRows = p.a.countReductions() != 0;
  bool promotesOften = getPartialK(p.a.block, p.b.block, s.tileK) < 64;
  bool readsWide = matrices != 0 && p.resultBytes == 4;
  if (matrices + p.promotes > 2 && (matrices > 2 || p.b.resultBlock != 0))
    return 48;
  if (matrices + p.promotes > 2 || (readsWide && p.promotes && p.a.isSparse) ||
      (scalesColumns &&
       ((reducesRows && !p.a.isDecoded()) || promotesOften || readsWide)))
    return 64;
  bool hasInputs = matrices + p.b.vectors != 0;
  bool hasLongEpilogue = (matrices != 0 && p.b.vectors != 0) ||
                         (p.b.resultBlock != 0 &&
                          getPartialK(p.a.block, p.b.block, s.tileK) < s.tileK);
  bool isWeightGradient =
      p.a.scalesEachRow(s.tileM) && !hasInputs && p.b.resultBlock == 0;
  if (reducesRows || (scalesColumns && !p.a.isSparse && !isWeightGradient) ||
      (hasLongEpilogue && p.promotes) ||
      (hasInputs && p.promotes && (promotesOften || p.isInteger)))
    return 96;
  return kMaxExtent;
}

bool fp8gemm::isLikelyToSpill(const Problem &problem, const Schedule &schedule,
                              const Target &target) {
  int64_t available = RolePlan(problem, schedule, target).mathRegisters;
  // A softmax down the columns keeps each one's maximum, sum and address.
  if (problem.a.hasSoftmax &&
      estimateRegisters(problem, schedule) + schedule.tileN > available)
    return true;
  int64_t accumulators = countAccumulators(problem, schedule);
  if (problem.mma->isAwaited())
    return accumulators > countSafeAccumulators(problem, schedule);
  if (!problem.mma->loadsOperands())
    return false;
  // ptxas loads the operands of `mma.sync` far ahead. They take as many
  // registers as the accumulators, and so do partial sums, however narrow their
  // MMAs are.
  return (problem.promotes ? 3 * accumulators + 48 : 2 * accumulators + 64) >
         available;
}

int64_t fp8gemm::countWeightBytes(const Problem &problem,
                                  const Schedule &schedule) {
  return schedule.swap
             ? schedule.tileM * problem.a.getRowBytes(schedule.tileK) /
                   schedule.clusterN
             : schedule.tileN * problem.b.getRowBytes(schedule.tileK) /
                   schedule.clusterM;
}

bool fp8gemm::fitsRegisters(const Problem &problem, const Schedule &schedule,
                            const Target &target) {
  return estimateRegisters(problem, schedule) <=
         RolePlan(problem, schedule, target).mathRegisters;
}

bool fp8gemm::fitsSharedMemory(const Problem &problem, const Schedule &schedule,
                               const Target &target) {
  return MemoryPlan(problem, schedule, target).countBytes() <=
         target.getSharedBytesPerCta(schedule.ctasPerSm);
}

bool fp8gemm::leavesRoomForNextKernel(const Problem &problem,
                                      const Schedule &schedule,
                                      const Target &target) {
  Schedule doubled = schedule;
  doubled.ctasPerSm *= 2;
  return target.has(Target::Tma) && !problem.usesTensorMemory() &&
         !RolePlan(problem, schedule, target).producerRegisters &&
         fitsRegisters(problem, doubled, target) &&
         fitsSharedMemory(problem, doubled, target);
}
