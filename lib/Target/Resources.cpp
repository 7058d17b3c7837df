//===- Resources.cpp - What a schedule takes from an SM -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Target/Resources.h"

using namespace mlir;
using namespace mlir::fp8gemm;

static constexpr int64_t kGroupThreads = kWarpsPerGroup * kWarpSize;

static int64_t countAccumulators(const Schedule &schedule) {
  return schedule.getGroupRows() * schedule.tileN / kGroupThreads;
}

RegisterBudget fp8gemm::getRegisterBudget(const Schedule &schedule,
                                          const Target &target) {
  // Each quarter of an SM has its own registers, for every fourth warp.
  int64_t warps =
      (schedule.getMathWarps() + kProducerWarps) * schedule.ctasPerSm;
  int64_t groups = llvm::divideCeilSigned(warps, kWarpsPerGroup);
  int64_t even = target.registers / (groups * kGroupThreads) / 8 * 8;
  constexpr int64_t kMaxRegisters = 255;
  // A kernel that hands over takes all registers, and so keeps the next
  // kernel's CTAs from starting beside it. Small tiles do without.
  if (even >= kMaxRegisters || schedule.ctasPerSm > 1 ||
      countAccumulators(schedule) < 48)
    return {std::min(even, kMaxRegisters), std::nullopt};

  int64_t producer = schedule.mathGroups == 2 ? 40 : 32;
  return {(even * groups - producer) / schedule.mathGroups / 8 * 8, producer};
}

SmallVector<int64_t> fp8gemm::getStoreWidths(int64_t columns,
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
         llvm::range_size(getStoreWidths(schedule.mmaN, problem.resultBytes));
}

int64_t fp8gemm::estimateRegisters(const Problem &problem,
                                   const Schedule &schedule) {
  // Addresses, counters and row scales.
  constexpr int64_t kOverhead = 32;
  int64_t fragment = kMmaRows * schedule.mmaN / kGroupThreads;
  int64_t mainLoop = problem.promotes() ? fragment * (1 + schedule.overlap) : 0;
  if (variesAlongK(problem.b.block)) {
    int64_t step = problem.b.getScaleStep(schedule.tileN);
    mainLoop += step == 1 ? fragment / 2 : schedule.mmaN / step;
  }
  // Column scales and the old result, for one store.
  int64_t epilogue = std::min<int64_t>(fragment, 32) * (1 + problem.accumulate);
  // The other CTAs' parts are loaded well ahead of their use.
  if (schedule.splitK > 2)
    epilogue += countAccumulators(schedule) * 3 / 4;
  return countAccumulators(schedule) + std::max(mainLoop, epilogue) + kOverhead;
}

int64_t fp8gemm::countSharedBytes(const Problem &problem,
                                  const Schedule &schedule) {
  constexpr int64_t kBarrierBytes = 8;
  constexpr int64_t kFloatBytes = 4;
  int64_t stage =
      (schedule.tileM + schedule.tileN) * kTileDepth + 2 * kBarrierBytes;
  int64_t perTile = 2 * kBarrierBytes;
  for (auto [side, rows] : {std::pair(problem.a, schedule.tileM),
                            std::pair(problem.b, schedule.tileN)}) {
    BlockAttr block = side.block;
    if (!block)
      continue;
    int64_t scales =
        llvm::alignTo(rows / side.getScaleStep(rows) * kFloatBytes, 16);
    if (variesAlongK(block))
      stage += scales * (kTileDepth / block.getK());
    else
      perTile += scales;
  }

  int64_t warps = schedule.getMathWarps();
  int64_t stores = schedule.storeBuffers * warps * kWarpRows * kSwizzleBytes;
  // Each warp that a CTA sums gets a part from every other CTA.
  int64_t parts =
      llvm::divideCeilSigned(warps, schedule.splitK) * (schedule.splitK - 1);
  int64_t splits =
      parts *
      (countAccumulators(schedule) * kWarpSize * kFloatBytes + kBarrierBytes);
  int64_t table =
      problem.tableGroups ? getGroupTableBytes(problem.tableGroups) : 0;
  return schedule.stages * stage + kPerTileDepth * perTile + stores + splits +
         table;
}
