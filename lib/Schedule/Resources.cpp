//===- Resources.cpp - What a schedule takes from an SM -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Schedule/Resources.h"

using namespace mlir;
using namespace mlir::fp8gemm;

static constexpr int64_t kGroupThreads = kWarpsPerGroup * kWarpSize;

static int64_t countAccumulators(const Problem &problem,
                                 const Schedule &schedule) {
  return problem.countProducts() * schedule.getGroupRows() * schedule.tileN /
         kGroupThreads;
}

RegisterBudget fp8gemm::getRegisterBudget(const Schedule &schedule,
                                          int64_t products,
                                          const Target &target) {
  // Each quarter of an SM has its own registers, for every fourth warp.
  int64_t warps =
      (schedule.getMathWarps() + kProducerWarps) * schedule.ctasPerSm;
  int64_t groups = llvm::divideCeilSigned(warps, kWarpsPerGroup);
  int64_t even = Target::kRegisters / (groups * kGroupThreads) / 8 * 8;
  constexpr int64_t kMaxRegisters = 255;
  // A kernel that hands over takes all registers, and so keeps the next
  // kernel's CTAs from starting beside it. Small tiles do without.
  if (!target.has(Target::Tma) || even >= kMaxRegisters ||
      schedule.ctasPerSm > 1 ||
      products * schedule.getGroupRows() * schedule.tileN < 48 * kGroupThreads)
    return {std::min(even, kMaxRegisters), std::nullopt};

  int64_t producer = schedule.mathGroups == 2 ? 40 : 32;
  // Copying words of scales keeps an address for each 32 rows.
  if (target.has(Target::BlockScales))
    producer += 32;
  return {(even * groups - producer) / schedule.mathGroups / 8 * 8, producer};
}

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

int64_t fp8gemm::estimateRegisters(const Problem &problem,
                                   const Schedule &schedule) {
  // Addresses, counters, row scales and metadata.
  int64_t overhead = problem.a.isSparse ? 40 : 32;
  int64_t accumulators = countAccumulators(problem, schedule);
  // A warp's own MMAs take their operands and scales from registers.
  if (problem.mma == MmaFamily::Warp)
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

  // Column scales and what is read from memory, for one store. A lean epilogue
  // fits into what the main loop leaves.
  bool isLean = problem.mma == MmaFamily::WarpGroup && !problem.promotes &&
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

bool fp8gemm::spillsOperands(const Problem &problem, const Schedule &schedule,
                             const Target &target) {
  if (problem.mma != MmaFamily::Warp)
    return false;
  // The operands that are loaded ahead take as many registers as the
  // accumulators, and so do partial sums, however narrow their MMAs are.
  int64_t accumulators = countAccumulators(problem, schedule);
  return (problem.promotes ? 3 * accumulators + 48 : 2 * accumulators + 64) >
         getRegisterBudget(schedule, problem.countProducts(), target).math;
}

int64_t fp8gemm::countAccumulatorSlots(const Problem &problem,
                                       const Schedule &schedule) {
  // Partial sums go one at a time.
  int64_t accumulators = problem.promotes ? 1 : problem.countProducts();
  return countAccumulatorSlots(accumulators * schedule.tileN,
                               problem.scalesInMma || problem.a.isSparse);
}

static constexpr int64_t kBarrierBytes = 8;
static constexpr int64_t kFloatBytes = 4;

static int64_t countVectorBytes(int64_t floats) {
  return llvm::alignTo(floats * kFloatBytes, 16);
}

static int64_t countChannelBytes(const Problem &problem,
                                 const Schedule &schedule) {
  int64_t stage = 2 * kBarrierBytes;
  int64_t perTile = 2 * kBarrierBytes + problem.scalars * countVectorBytes(1);
  for (auto [side, rows] : {std::pair(problem.a, schedule.tileM),
                            std::pair(problem.b, schedule.tileN)}) {
    stage += rows * side.getRowBytes();
    if (problem.scalesInMma)
      stage += side.parts * getScaleWordBytes(rows);
    perTile += side.vectors * countVectorBytes(rows);
    if (!side.block)
      continue;
    // An unaligned start makes the copy of the scales a little longer.
    int64_t lead =
        isUnaligned(side.grouping) || side.parts > 1 ? kCopyAlignment : 0;
    int64_t scales =
        side.parts * (countVectorBytes(rows / side.getScaleStep(rows)) + lead);
    if (variesAlongK(side.block))
      stage += scales * (kTileK / side.block.getK());
    else
      perTile += scales;
  }
  if (schedule.isPaired(problem.mma))
    stage -= schedule.tileN / 2 * problem.b.getRowBytes();
  // The math groups get the scales and the accumulators by channels of their
  // own, and the address of tensor memory needs a place.
  if (problem.usesTensorMemory()) {
    stage += 2 * kBarrierBytes;
    perTile += 5 * kBarrierBytes;
  }
  if (problem.needsStatistics(schedule))
    perTile += 2 * countVectorBytes(problem.b.hasSoftmax ? schedule.tileM
                                                         : schedule.tileN);
  return schedule.stages * stage + kPerTileStages * perTile;
}

int64_t fp8gemm::countSharedBytes(const Problem &problem,
                                  const Schedule &schedule) {
  int64_t warps = schedule.getMathWarps();
  int64_t stores = schedule.storeBuffers * warps * kWarpRows * kSwizzleBytes;
  // Each warp that a CTA sums gets a part from every other CTA.
  int64_t parts =
      llvm::divideCeilSigned(warps, schedule.splitK) * (schedule.splitK - 1);
  int64_t splits =
      parts * (countAccumulators(problem, schedule) * kWarpSize * kFloatBytes +
               kBarrierBytes);
  int64_t reductions = problem.a.countReductions() * schedule.tileM /
                       kWarpRows * schedule.tileN * kFloatBytes;
  // For the maximum and the sum, each CTA sends a value for each row, into one
  // of two buffers.
  if (int64_t ctas = problem.countRowCtas(schedule); ctas > 1)
    reductions += 4 * (ctas * schedule.tileM * kFloatBytes +
                       schedule.tileM / kWarpRows * kBarrierBytes);
  int64_t table =
      problem.tableGroups ? getGroupTableBytes(problem.tableGroups) : 0;
  int64_t reads = problem.countMatrices() != 0 || schedule.keepLogits == 1
                      ? warps * kBarrierBytes
                      : 0;
  return countChannelBytes(problem, schedule) + stores + splits + reductions +
         table + reads;
}

int64_t fp8gemm::countWeightBytes(const Problem &problem,
                                  const Schedule &schedule) {
  return schedule.swap
             ? schedule.tileM * problem.a.getRowBytes() / schedule.clusterN
             : schedule.tileN * problem.b.getRowBytes() / schedule.clusterM;
}

bool fp8gemm::fitsRegisters(const Problem &problem, const Schedule &schedule,
                            const Target &target) {
  return estimateRegisters(problem, schedule) <=
         getRegisterBudget(schedule, problem.countProducts(), target).math;
}

bool fp8gemm::fitsSharedMemory(const Problem &problem, const Schedule &schedule,
                               const Target &target) {
  return countSharedBytes(problem, schedule) <=
         target.getSharedBytesPerCta(schedule.ctasPerSm);
}

bool fp8gemm::leavesRoomForNextKernel(const Problem &problem,
                                      const Schedule &schedule,
                                      const Target &target) {
  Schedule doubled = schedule;
  doubled.ctasPerSm *= 2;
  return target.has(Target::Tma) && !problem.usesTensorMemory() &&
         !getRegisterBudget(schedule, problem.countProducts(), target)
              .producer &&
         fitsRegisters(problem, doubled, target) &&
         fitsSharedMemory(problem, doubled, target);
}
