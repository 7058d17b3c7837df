//===- Candidates.cpp - The schedules that the selector weighs ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Schedule/Scheduling.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// More workspace than this would surprise a caller.
static constexpr int64_t kMaxLogitBytes = 256 << 20;

static SmallVector<Schedule> listTiles(const Problem &problem) {
  SmallVector<Schedule> tiles;
  auto add = [&](int64_t rows, int64_t columns, bool swap) {
    Schedule &schedule = tiles.emplace_back();
    schedule.tileM = rows;
    schedule.tileN = columns;
    schedule.swap = swap;
  };

  // A ragged group may well be twice as large as the typical one.
  int64_t m = problem.getTypicalRows(problem.a);
  m = std::max<int64_t>(
      problem.a.grouping ? std::min(2 * m, problem.a.rows) : m, 1);
  int64_t fewestRows = problem.usesTensorMemory() ? kTensorLanes : kMmaRows;
  int64_t fewestColumns = problem.usesTensorMemory() ? 16 : 8;
  for (int64_t rows : {64, 128, 256}) {
    for (int64_t columns :
         {16, 32, 48, 64, 80, 96, 112, 128, 144, 160, 176, 192, 256})
      if (rows < 2 * std::max(m, fewestRows) && rows * columns <= 128 * 256)
        add(rows, columns, /*swap=*/false);

    int64_t enough = std::max<int64_t>(llvm::PowerOf2Ceil(m), fewestColumns);
    if (problem.b.mustComeFirst()) {
      int64_t narrowest = problem.b.isDecoded() ? 48 : 64;
      for (int64_t columns :
           {8, 16, 32, 48, 64, 80, 96, 112, 128, 144, 176, 192, 256})
        if (columns <= enough && columns >= std::min(enough, narrowest))
          add(rows, columns, /*swap=*/true);
    } else if (enough <= kMmaRows && rows <= 128) {
      add(rows, enough, /*swap=*/true);
    } else if (problem.b.resultBlock != 0 && !problem.mma->isAwaited() &&
               rows == 128) {
      // Unswapped, a tile as wide as the result's block may be too large.
      for (int64_t columns : {32, 64, 96})
        add(rows, columns, /*swap=*/true);
    }
  }
  return tiles;
}

/// Tiles that are slow, but fit where little else does.
static SmallVector<Schedule> listSmallTiles() {
  SmallVector<Schedule> tiles;
  for (int64_t rows : {64, 128})
    for (int64_t columns : {8, 16, 32})
      tiles.push_back({rows, columns, /*swap=*/1});
  return tiles;
}

/// The ways for a cluster to work on tiles of this shape.
static SmallVector<Schedule> listClusters(const Problem &problem, Schedule tile,
                                          const Target &target,
                                          int64_t smCount) {
  Problem oriented = problem.orient(tile);
  int64_t down =
      llvm::divideCeilSigned(problem.getTypicalRows(oriented.a), tile.tileM);
  int64_t across =
      llvm::divideCeilSigned(problem.getTypicalRows(oriented.b), tile.tileN);

  SmallVector<Schedule> schedules = {tile};
  if (down > 1 && tile.tileN >= kMmaRows)
    schedules.emplace_back(tile).clusterM = 2;
  if (across > 1)
    schedules.emplace_back(tile).clusterN = 2;
  // A pivot shares the weights too, but never pads M to a pair of tiles. With
  // more than 160 columns, it measures 1% slower.
  bool mayPivot = tile.tileM == 128 && tile.tileN > 128 && tile.tileN <= 160;
  if (mayPivot && !problem.grouping && down > 2 && across > 1) {
    Schedule &pivoting = schedules.emplace_back(tile);
    pivoting.clusterN = 2;
    pivoting.pivot = 1;
  }
  // Only sparse MMAs use up their operands fast enough to make up for the SMs
  // that a cluster of four leaves idle.
  if (oriented.a.isSparse && !problem.promotes && down > 1 && across > 1 &&
      smCount > 4) {
    Schedule &square = schedules.emplace_back(tile);
    square.clusterM = square.clusterN = 2;
  }
  if (oriented.b.hasSoftmax && across > 2 && across <= 8 && smCount >= 9)
    schedules.emplace_back(tile).clusterN = llvm::PowerOf2Ceil(across);
  // Groups may need more tiles than expected, and then a split, like two CTAs
  // for each SM, would spread beyond a limit on the SMs.
  bool hasAllSms = smCount == target.usualSmCount;
  if (problem.grouping && !hasAllSms)
    return schedules;
  int64_t tiles = problem.countActiveGroups() * down * across;
  for (int64_t splits : {2, 3, 4, 8}) {
    // A split must run in one wave. A cluster lies within one GPC, so clusters
    // of more than two leave some SMs unused.
    int64_t usable = splits == 2 ? smCount : smCount * 85 / 100;
    if (tiles * splits <= usable && splits * kUsualTileK <= problem.k)
      schedules.emplace_back(tile).splitK = splits;
  }
  if (!oriented.convertsInto(MemorySpace::Registers) || !hasAllSms ||
      tile.tileM != kMmaRows || 2 * tiles <= smCount)
    return schedules;
  // One math group that converts its weights barely keeps up with memory. More
  // CTAs on each SM fill its waits.
  Schedule shared = tile;
  shared.splitK = 2;
  shared.prefetch = 0;
  if (tiles <= smCount) {
    // Few stages let the next kernel start.
    shared.ctasPerSm = 2;
    shared.stages = 4;
    schedules.push_back(shared);
  } else if (!problem.grouping) {
    // Such short CTAs start as others end, and so leave no SM idle for long.
    shared.ctasPerSm = 4;
    // FP8 tokens come from a quantizer, during which memory is idle.
    shared.prefetch = problem.b.isDecoded() && problem.a.bits == 8;
    schedules.push_back(shared);
    if (tiles <= 3 * smCount)
      schedules.emplace_back(tile).ctasPerSm =
          llvm::divideCeilSigned(tiles, smCount);
  }
  return schedules;
}

/// The logits have the result's shape, whose dynamic sizes are only guessed.
static bool hasRoomForLogits(const Problem &problem) {
  bool isStack = problem.grouping == Grouping::Masked ||
                 problem.grouping == Grouping::AlongK;
  if (!problem.b.isStatic || (isStack && !problem.areGroupsStatic))
    return false;
  double matrices = isStack ? static_cast<double>(problem.groups) : 1;
  return matrices * problem.a.rows * problem.b.rows * sizeof(float) <=
         kMaxLogitBytes;
}

/// Complete schedules that differ from the defaults where those may not be
/// best.
static SmallVector<Schedule> listCompletions(const Problem &problem,
                                             const Schedule &partial,
                                             const Target &target,
                                             int64_t smCount) {
  Schedule usual = completeSchedule(problem, partial, target);
  SmallVector<Schedule> schedules = {usual};

  // Narrower MMAs leave the registers to overlap them.
  Schedule halved = partial;
  halved.mmaN = partial.tileN / 2;
  if (problem.promotes && problem.mma->isAwaited() && !usual.overlap &&
      usual.mmaN == partial.tileN && halved.mmaN >= 64)
    schedules.push_back(completeSchedule(problem, halved, target));

  // In half of an SM, the next kernel's CTAs can start beside ours.
  Problem oriented = problem.orient(usual);
  Schedule small = usual;
  small.prefetch = 0;
  small.storeBuffers = std::min<int64_t>(small.storeBuffers, 1);
  while (small.stages > 4 && !leavesRoomForNextKernel(oriented, small, target))
    --small.stages;
  if (!leavesRoomForNextKernel(oriented, usual, target) &&
      leavesRoomForNextKernel(oriented, small, target))
    schedules.push_back(small);

  // One CTA's exponentials overlap with the other's MMAs and stores. Two CTAs
  // for each SM would spread beyond a limit on the SMs.
  Schedule doubled = partial;
  doubled.ctasPerSm = 2;
  if (oriented.b.hasSoftmax && problem.mma->isAwaited() && usual.splitK == 1 &&
      smCount == target.usualSmCount)
    schedules.push_back(completeSchedule(problem, doubled, target));

  if (oriented.needsStatistics(usual) && hasRoomForLogits(problem))
    schedules.emplace_back(usual).keepLogits = 1;
  return schedules;
}

SmallVector<Candidate> fp8gemm::rankSchedules(const Problem &problem,
                                              const Target &target,
                                              int64_t smCount) {
  if (smCount <= 0)
    smCount = target.usualSmCount;
  SmallVector<Candidate> candidates;
  auto weigh = [&](const Schedule &tile) {
    for (const Schedule &partial : listClusters(problem, tile, target, smCount))
      for (const Schedule &schedule :
           listCompletions(problem, partial, target, smCount))
        if (!explainIllegal(problem, schedule, target))
          candidates.push_back(
              {schedule, estimateCost(problem, schedule, target, smCount)});
  };
  // Only decoding, or several promotions in a step, can cost more than that.
  bool mayDequantize =
      problem.wideMma &&
      (problem.b.isDecoded() || getPartialK(problem.a.block, problem.b.block,
                                            kPromotionK) < kPromotionK);
  for (Schedule tile : listTiles(problem)) {
    weigh(tile);
    if (Schedule fused = tile; problem.b.hasQuantizer) {
      fused.fuseQuantizer = 1;
      weigh(fused);
    }
    tile.dequantize = 1;
    if (mayDequantize && !tile.swap)
      weigh(tile);
  }
  auto spills = [&](const Candidate &each) {
    return isLikelyToSpill(problem.orient(each.schedule), each.schedule,
                           target);
  };
  if (llvm::all_of(candidates, spills))
    llvm::for_each(listSmallTiles(), weigh);
  if (!llvm::all_of(candidates, spills))
    llvm::erase_if(candidates, spills);
  llvm::stable_sort(candidates, [](const Candidate &x, const Candidate &y) {
    return x.cost.microseconds < y.cost.microseconds;
  });
  return candidates;
}

std::optional<Schedule> fp8gemm::findLeanerSchedule(const Problem &problem,
                                                    const Schedule &schedule,
                                                    const Target &target,
                                                    int64_t smCount) {
  // In a short loop, ptxas loads fewer scales ahead.
  auto shorten = [](Schedule each, int64_t unroll) {
    each.unroll = std::min(each.unroll, unroll);
    return each;
  };
  if (schedule.unroll > 2)
    return shorten(schedule, 2);
  // Deferred stores keep their places in registers through the next main loop.
  if (schedule.holdStores) {
    Schedule prompt = schedule;
    prompt.holdStores = 0;
    return prompt;
  }
  auto countSpare = [&](const Schedule &each) {
    Problem oriented = problem.orient(each);
    return RolePlan(oriented, each, target).mathRegisters -
           estimateRegisters(oriented, each);
  };
  auto getFixed = [](const Schedule &each) {
    return std::tuple(each.splitK, each.tileK, each.dequantize,
                      each.fuseQuantizer);
  };
  // The estimate has just been wrong, so a few more would not be enough.
  int64_t wanted = countSpare(schedule) + 16;
  for (const Candidate &candidate : rankSchedules(problem, target, smCount))
    if (const Schedule &other = candidate.schedule;
        getFixed(other) == getFixed(schedule) &&
        other.keepLogits <= schedule.keepLogits && countSpare(other) >= wanted)
      return shorten(other, 2);
  if (schedule.unroll > 1)
    return shorten(schedule, 1);
  return std::nullopt;
}
