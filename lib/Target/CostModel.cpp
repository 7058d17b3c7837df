//===- CostModel.cpp - How long a schedule takes --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The tiles run in waves. A wave takes as long as the slower of an SM and the
// memory, and an SM's step along K as long as the slowest of its units. The
// constants are a least-squares fit to `bench.sweep` on an H100, so they also
// stand in for what the model leaves out; docs/schedules.md has the error.
// For other chips only the rates of the MMAs and of the memory are changed.
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Target/Scheduling.h"

#include <cmath>

using namespace mlir;
using namespace mlir::fp8gemm;

static constexpr double kCyclesPerMicrosecond = 1900;

// Cycles of one step along K.
static constexpr double kColumnScaleCycles = 0.97;
static constexpr double kIssueCyclesPerFragment = 58;
static constexpr double kIssueCyclesPerInstruction = 2.5;
static constexpr double kLatencyPerFragment = 28;
static constexpr double kLatencyPerInstruction = 1.95;
static constexpr double kCopyBytesPerCycle = 72;
static constexpr double kCyclesPerRowOutside = 2.0;
static constexpr double kCyclesPerSparseRow = 1.1;
static constexpr double kMemoryLatency = 1450;
// A busy chip lowers its clock, with the MMAs and with the rows read from L2.
static constexpr double kSlowdownPerMmaCycle = 0.154;
static constexpr double kSlowdownPerRow = 0.46;

// Cycles of one tile.
static constexpr double kTileCycles = 800;
static constexpr double kStoreCycles = 110;
static constexpr double kDirectStoreBytesPerCycle = 1.6;
static constexpr double kSplitBytesPerCycle = 13.5;

// Memory. A byte that is written, or that several CTAs miss at once, counts
// more.
static constexpr double kWriteWeight = 1.1;
/// Nothing hides the writes of the last tiles.
static constexpr double kLastWriteWeight = 0.36;
static constexpr double kRereadWeight = 0.28;

// Microseconds of one launch.
static constexpr double kLaunchTime = 1.75;
static constexpr double kMulticastTime = 0.77;
static constexpr double kEarlyStartGain = 0.2;
/// What the uneven end of ragged groups costs, in waves.
static constexpr double kRaggedTail = 0.5;

/// The time of activities that overlap, though not perfectly.
static double overlap(ArrayRef<double> times, double sharpness) {
  double sum = 0;
  for (double time : times)
    sum += std::pow(time, sharpness);
  return std::pow(sum, 1 / sharpness);
}

namespace {
class CostModel {
public:
  CostModel(const Problem &problem, const Schedule &s, const Target &target,
            int64_t smCount);

  Cost estimate();

private:
  double countUnits(const Problem::Side &side, int64_t unitRows) const;
  double countMmaCycles() const;
  double countStepCycles();
  double countTileCycles() const;
  double countMemoryBytes() const;
  double timeWave(double activeCtas);

  Problem p;
  const Schedule &s;
  const Target &target;
  double smCount, memoryBytesPerMicrosecond;
  /// The clusters' units of work in one group, and the tiles in all groups.
  double down, across, tiles;
  StringRef limit;
};
} // namespace

CostModel::CostModel(const Problem &problem, const Schedule &s,
                     const Target &target, int64_t smCount)
    : p(problem.orient(s)), s(s), target(target), smCount(smCount),
      memoryBytesPerMicrosecond(target.terabytesPerSecond * 1e6),
      down(countUnits(p.a, s.tileM * s.clusterM)),
      across(countUnits(p.b, s.tileN * s.clusterN)),
      tiles(p.groups * down * across * s.getClusterSize()) {}

double CostModel::countUnits(const Problem::Side &side,
                             int64_t unitRows) const {
  double units = static_cast<double>(p.getTypicalRows(side)) / unitRows;
  // On average, the last unit of a ragged group is half empty.
  return std::max(side.grouping ? units + 0.5 : std::ceil(units), 1.0);
}

/// Of one fragment's step along K.
double CostModel::countMmaCycles() const {
  double columns = p.usesTensorMemory() ? s.tileN : s.mmaN;
  if (p.mma == MmaFamily::Warp)
    return 64 + columns * (p.a.isSparse ? 4 : 8);
  // A narrow MMA waits for shared memory, which gives 128 bytes in a cycle.
  double cycles =
      p.a.isSparse ? 32 + columns : std::max(2 * columns, 64 + columns);
  // One MMA into tensor memory spans the tile, at twice the rate.
  return p.usesTensorMemory() ? cycles / 2 * s.mmaN / columns : cycles;
}

double CostModel::countStepCycles() {
  double columns = s.mmaN;
  double partials =
      kTileDepth / static_cast<double>(getPartialDepth(p.a.block, p.b.block));
  double fragments =
      p.countProducts() * s.getGroupRows() * s.tileN / (kMmaRows * columns);
  double mma = countMmaCycles();
  bool scalesColumns = p.b.scalesEachRow(s.tileN);
  // The products of the two scales, for each element.
  double products = !scalesColumns               ? 0
                    : p.a.scalesEachRow(s.tileM) ? 1
                                                 : 32.0 / s.getGroupRows();
  double instructions =
      p.promotes ? partials * columns / 2 * (1 + products + p.isInteger) : 0;

  double tensor =
      s.mathGroups * (fragments * mma + scalesColumns * partials * p.b.parts *
                                            s.tileN * kColumnScaleCycles);
  double issue =
      s.mathGroups * fragments *
      (instructions * kIssueCyclesPerInstruction + kIssueCyclesPerFragment);
  double promotion = instructions * kLatencyPerInstruction;
  double chain =
      fragments * (kLatencyPerFragment + (s.overlap || p.usesTensorMemory()
                                              ? std::max(mma, promotion)
                                              : mma + promotion));

  double copies = 0;
  if (s.isPaired(p.mma))
    copies -= s.tileN * p.b.getRowBytes() / (2 * kCopyBytesPerCycle);
  if (p.a.isSparse)
    copies += p.a.parts * s.tileM * kCyclesPerSparseRow / s.clusterN;
  for (auto [side, rows] : {std::pair(p.a, s.tileM), std::pair(p.b, s.tileN)}) {
    copies += rows * side.getRowBytes() / kCopyBytesPerCycle;
    // In a single wave, the slowest tile sets the time.
    if (!p.grouping && (tiles <= smCount || side.rows < rows))
      copies +=
          (rows - 1 - (side.rows + rows - 1) % rows) * kCyclesPerRowOutside;
  }

  std::array<double, 5> cycles = {tensor, issue, chain, copies,
                                  kMemoryLatency / s.stages};
  std::array<StringRef, 5> names = {"the tensor cores", "promotion",
                                    "the latency of MMAs", "copies into the SM",
                                    "memory latency"};
  limit = names[llvm::max_element(cycles) - cycles.begin()];
  return overlap(cycles, /*sharpness=*/6);
}

double CostModel::countTileCycles() const {
  if (s.storeBuffers == 0)
    return kTileCycles +
           s.tileM * s.tileN * p.resultBytes / kDirectStoreBytesPerCycle;
  return kTileCycles +
         s.mathGroups * countStores(p, s) * kStoreCycles / s.splitK;
}

double CostModel::countMemoryBytes() const {
  double m = p.getTypicalRows(p.a), n = p.getTypicalRows(p.b);
  double rowBytes =
      m * p.a.getRowBytes() * (1 + kRereadWeight * (1 - 1 / across)) +
      n * p.b.getRowBytes() * (1 + kRereadWeight * (1 - 1 / down));
  double result = m * n * p.resultBytes * (1 + p.accumulate) * kWriteWeight;
  return p.groups * (rowBytes * p.getTypicalDepth() / kTileDepth + result);
}

double CostModel::timeWave(double activeCtas) {
  double steps =
      llvm::divideCeilSigned(p.getTypicalDepth(), kTileDepth * s.splitK);
  double mmaCycles =
      p.countProducts() * s.tileM * s.tileN / (p.a.isSparse ? 64.0 : 32.0);
  double rowsRead =
      (s.tileM * p.a.getRowBytes() / static_cast<double>(s.clusterN) +
       s.tileN * p.b.getRowBytes() / static_cast<double>(s.clusterM)) /
      kTileDepth;
  // The tiles of a ragged group share less in L2, and more comes from memory.
  if (p.a.grouping)
    rowsRead += 2 * s.tileM;
  double slowdown =
      activeCtas / smCount *
      (mmaCycles * kSlowdownPerMmaCycle + rowsRead * kSlowdownPerRow);
  double loop = steps * (countStepCycles() + slowdown);
  // A second slot in tensor memory lets the next tile's MMAs run meanwhile.
  bool hidesEpilogue = p.usesTensorMemory() && !p.promotes &&
                       countSumSlots(p, s) > 1 && tiles > smCount;
  double busy = (hidesEpilogue ? std::max(loop, countTileCycles())
                               : loop + countTileCycles()) /
                kCyclesPerMicrosecond;
  double memory =
      activeCtas / tiles * countMemoryBytes() / memoryBytesPerMicrosecond;
  if (memory > busy)
    limit = "memory bandwidth";
  return overlap({busy, memory}, /*sharpness=*/4);
}

Cost CostModel::estimate() {
  double waves = tiles / smCount;
  double time = 0;
  if (p.a.grouping || p.b.grouping) {
    time = std::max(waves + kRaggedTail, 1.0) *
           timeWave(std::min(tiles, tiles / (waves + kRaggedTail)));
  } else {
    if (double rest = std::fmod(tiles, smCount); rest > 0)
      time = timeWave(rest);
    if (waves >= 1)
      time += std::floor(waves) * timeWave(smCount);
  }

  double lastBytes =
      std::min(tiles, smCount) * s.tileM * s.tileN * p.resultBytes / s.splitK;
  time +=
      kLaunchTime + lastBytes * kLastWriteWeight / memoryBytesPerMicrosecond;
  if (s.clusterM * s.clusterN > 1)
    time += kMulticastTime;
  if (s.splitK > 1)
    time += p.countProducts() * s.tileM * s.tileN * sizeof(float) /
            kSplitBytesPerCycle / kCyclesPerMicrosecond;
  if (leavesRoomForNextKernel(p, s, target))
    time -= kEarlyStartGain;
  if (p.needsStatistics(s))
    time = 2 * time + kLaunchTime;
  return {time, limit, static_cast<int64_t>(std::ceil(waves))};
}

Cost fp8gemm::estimateCost(const Problem &problem, const Schedule &schedule,
                           const Target &target, int64_t smCount) {
  return CostModel(problem, schedule, target, smCount).estimate();
}
