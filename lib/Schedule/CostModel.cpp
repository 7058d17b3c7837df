//===- CostModel.cpp - How long a schedule takes --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The tiles run in waves. A wave takes as long as the slower of an SM and the
// memory, and an SM's step along K as long as the slowest of its units. The
// constants are a least-squares fit to `bench.sweep` on an H100, so they also
// stand in for what the model leaves out; docs/internals/schedules.md has the
// error. For other chips only the rates of the MMAs and of the memory are
// changed.
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Schedule/Scheduling.h"

#include <cmath>

using namespace mlir;
using namespace mlir::fp8gemm;

static constexpr double kCyclesPerMicrosecond = 1900;

/// The model counts in steps of this much K, whatever the tile's.
static constexpr int64_t kStepK = 128;

// Cycles of one step along K.
/// Of loading a fragment of A into registers and converting it.
static constexpr double kConversionCycles = 200;
/// The same from 4 bits to 16.
static constexpr double kWideDecodingCycles = 330;
/// Of quantizing a block of weights, and what each cycle of MMAs adds to that
/// by keeping shared memory busy and, under a sustained load, by lowering the
/// clock.
static constexpr double kFusedCycles = 1240, kFusedCyclesPerMmaCycle = 0.75;
static constexpr double kRegisterOperandCycles = 150;
static constexpr double kColumnScaleCycles = 0.87;
static constexpr double kIssueCyclesPerFragment = 65.5;
static constexpr double kIssueCyclesPerInstruction = 1.94;
static constexpr double kLatencyPerFragment = 29;
static constexpr double kLatencyPerInstruction = 0.98;
static constexpr double kCopyBytesPerCycle = 88.4;
static constexpr double kCyclesPerRowOutside = 1.29;
static constexpr double kCyclesPerSparseRow = 1.13;
/// One warp gathers a tile in this times the root of its 128-byte lines. Past
/// so many, each line takes as long as the others.
static constexpr double kGatherCycles = 122, kGatheredLines = 128;
static constexpr double kMemoryLatency = 1380;
/// Of a long loop of overlapped MMAs whose columns straddle blocks of scales.
static constexpr double kStraddlingWeight = 1.08;
/// Of MMAs whose columns end within a run of 16 that shares a scale.
static constexpr double kOddMmaWeight = 1.1;
/// Of scales for each row and each column, if no fragment shares the columns'.
static constexpr double kUnsharedScalesWeight = 1.05;
/// What a cluster's CTA that has no rows costs, as a share of a tile. With more
/// than two waves, counting those says enough.
static constexpr double kEmptyTileWeight = 0.8;
// A busy chip lowers its clock, with the MMAs and with the rows read from L2.
static constexpr double kSlowdownPerMmaCycle = 0.105;
static constexpr double kSlowdownPerRow = 0.853;
/// Neighboring CTAs that read the same rows share the reads, as if they were
/// this many in a cluster.
static constexpr double kNeighborSharing = 1.5;
/// The tiles of a ragged group share less in L2, and more comes from memory.
static constexpr double kRaggedRowWeight = 0.6;

// Cycles of one tile.
static constexpr double kTileCycles = 424;
static constexpr double kTransposeCycles = 429;
/// Of finding a swapped result's scale for one token, which spans all warps.
static constexpr double kResultScaleCycles = 26;
static constexpr double kStoreCycles = 161;
static constexpr double kAddingStoreCycles = 451;
/// The share of its cycles that a deferred store saves.
static constexpr double kDeferredStoreGain = 0.5;
static constexpr double kDirectStoreBytesPerCycle = 1.6;
static constexpr double kSplitBytesPerCycle = 21;
static constexpr double kSoftmaxCyclesPerElement = 0.085;
static constexpr double kSoftmaxCyclesPerRow = 3.6;
static constexpr double kExchangeCyclesPerCta = 203;
/// What is not hidden of the epilogue of an SM's second CTA.
static constexpr double kSharedEpilogueWeight = 0.3;

// Memory. A byte that several CTAs miss at once counts more. One that is
// written counts less, since L2 holds it for a while.
static constexpr double kTokenRereadWeight = 0.248;
static constexpr double kWeightRereadWeight = 0.18;
static constexpr double kWriteWeight = 0.71;
/// Nothing hides the writes of the last tiles.
static constexpr double kLastWriteWeight = 0.213;
/// A kernel that leaves SMs idle starts on those that the last one left, and so
/// crowds some GPCs.
static constexpr double kCrowdingWeight = 0.7;
/// For each element of logits that are read back, and of their result.
static constexpr double kKeptLogitBytes = 9.7;

// Microseconds of one launch.
static constexpr double kLaunchTime = 1.68;
static constexpr double kMulticastTime = 0.256;
static constexpr double kEarlyStartGain = 0.228;
/// A prefetch gains this times the root of each CTA's kilobytes, if the
/// operands take at least that long to read.
static constexpr double kPrefetchGain = 0.19, kPrefetchSpan = 7.65;
/// After another library's kernel, a prefetch only holds up the loads of a lone
/// tile that has few steps.
static constexpr double kPrefetchDelay = 0.35, kShortSteps = 10;
/// Of filling and draining the stages, in steps.
static constexpr double kRampSteps = 3.2;
/// The CTAs of ragged groups drift apart, and end this much later.
static constexpr double kDriftSteps = 5;

/// The time of activities that overlap, though not perfectly.
static double overlap(ArrayRef<double> times, double sharpness) {
  double sum = 0;
  for (double time : times)
    sum += std::pow(time, sharpness);
  return std::pow(sum, 1 / sharpness);
}

/// Rows that a few clusters read, each for itself, are seldom in L2 yet.
static double weighFreshRows(double rows, double readers) {
  constexpr double kWeight = 1.1, kFewReaders = 4;
  return readers > 1 && readers <= kFewReaders ? kWeight * rows / readers : 0;
}

namespace {
/// What one kernel spends beside its main loop.
struct Epilogue {
  double cyclesPerTile, bytes;
};

class CostModel {
public:
  CostModel(const Problem &problem, const Schedule &s, const Target &target,
            int64_t smCount);

  Cost estimate();

private:
  double countUnits(const Problem::Side &side, int64_t unitRows) const;
  double countMmaCycles() const;
  double countStepCycles();
  double countOperandBytes() const;
  double countSoftmaxCycles() const;
  Epilogue weighResult() const;
  Epilogue weighStatistics() const;
  double timeWave(double activeCtas, Epilogue epilogue);
  double timeWaves(Epilogue epilogue);
  double timeSplits() const;
  double timeDequantizing() const;

  Problem p;
  const Schedule &s;
  const Target &target;
  double smCount, memoryBytesPerMicrosecond;
  /// The SMs that get CTAs, and the CTAs of a full wave.
  double usedSms, waveCtas;
  /// Those that have rows.
  double groups;
  /// The clusters' units of work in one group, and the tiles in all groups.
  double down, across, tiles;
  /// Of the result.
  double elements;
  StringRef limit;
  double stepCycles;
};
} // namespace

CostModel::CostModel(const Problem &problem, const Schedule &s,
                     const Target &target, int64_t smCount)
    : p(problem.orient(s)), s(s), target(target), smCount(smCount),
      memoryBytesPerMicrosecond(target.terabytesPerSecond * 1e6),
      usedSms(s.splitK > 1 ? smCount
                           : std::max<int64_t>(countUsableSms(smCount, s), 1)),
      waveCtas(usedSms * s.ctasPerSm), groups(p.countActiveGroups()),
      down(countUnits(p.a, s.tileM * s.clusterM)),
      across(countUnits(p.b, s.tileN * s.clusterN)),
      tiles(std::round(groups * down * across) * s.getClusterSize()),
      elements(groups * p.getTypicalRows(p.a) * p.getTypicalRows(p.b)),
      stepCycles(countStepCycles()) {}

double CostModel::countUnits(const Problem::Side &side,
                             int64_t unitRows) const {
  double units = static_cast<double>(p.getTypicalRows(side)) / unitRows;
  // Such groups are padded already, so each unit is full.
  if (side.grouping == Grouping::RowIds)
    return llvm::divideCeilSigned(side.rows, unitRows) / groups;
  // Each tile decodes its weights again, so it counts how often a group spills
  // into another. That is rare while the unit is two deviations longer.
  double rows = p.getTypicalRows(side);
  if (side.grouping && p.a.isDecoded() &&
      rows + 2 * std::sqrt(rows) <= unitRows)
    return 1;
  // On average, the last unit of a ragged group is half empty.
  if (side.grouping)
    return std::max(std::round((units + 0.5) * groups) / groups, 1.0);
  return std::max(std::ceil(units), 1.0);
}

/// Of one fragment's step along K.
double CostModel::countMmaCycles() const {
  // One MMA into tensor memory spans the tile.
  double columns = p.usesTensorMemory() ? s.tileN : s.mmaN;
  auto [fixed, perColumn, peakPerColumn] =
      p.a.isSparse ? p.mma->core.sparse : p.mma->core.dense;
  // An A in registers takes none of shared memory's time.
  if (p.convertsInto(MemorySpace::Registers))
    fixed /= 4;
  double cycles =
      std::max(fixed + perColumn * columns, peakPerColumn * columns);
  return cycles * s.mmaN / columns * p.a.mmaBits / 8;
}

double CostModel::countStepCycles() {
  double columns = s.mmaN;
  double partials =
      kStepK / static_cast<double>(getPartialK(p.a.block, p.b.block, s.tileK));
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
  // Between several partial sums of a step, nothing hides their scales' loads.
  if (scalesColumns && partials > 1 && !s.overlap)
    chain += partials * p.b.parts * s.tileN * kColumnScaleCycles;

  if (p.a.isConverted()) {
    bool isWide = p.a.isDecoded() && p.a.mmaBits == 16;
    double conversion = p.a.parts * s.getGroupRows() *
                        (isWide ? kWideDecodingCycles : kConversionCycles) /
                        kMmaRows;
    issue += s.mathGroups * conversion;
    // A warp cannot convert while it hands an MMA its registers.
    if (p.convertsInto(MemorySpace::Registers))
      chain += conversion + fragments * kRegisterOperandCycles;
  }

  double copies = 0;
  if (p.isPaired(s))
    copies -= s.tileN * p.b.getRowBytes(kStepK) / (2 * kCopyBytesPerCycle);
  if (p.a.isSparse)
    copies += p.a.parts * s.tileM * kCyclesPerSparseRow / s.clusterN;
  double gather = 0;
  for (auto [side, rows] : {std::pair(p.a, s.tileM), std::pair(p.b, s.tileN)}) {
    double lines =
        rows * side.getRowBytes(kStepK) / static_cast<double>(kSwizzleBytes);
    if (side.isGathered)
      gather = kGatherCycles *
               std::sqrt(lines * std::max(lines / kGatheredLines, 1.0));
    copies += rows * side.getRowBytes(kStepK) / kCopyBytesPerCycle;
    // In a single wave, the slowest tile sets the time.
    if (!p.grouping && (tiles <= smCount || side.rows < rows))
      copies +=
          (rows - 1 - (side.rows + rows - 1) % rows) * kCyclesPerRowOutside;
  }

  double quantizer =
      p.fusesQuantizer() ? kFusedCycles + tensor * kFusedCyclesPerMmaCycle : 0;

  std::array<double, 6> cycles = {tensor, issue,  chain,
                                  copies, gather, quantizer};
  std::array<StringRef, 6> names = {
      "the tensor cores",    p.a.isConverted() ? "conversion" : "promotion",
      "the latency of MMAs", "copies into the SM",
      "gathering rows",      "quantizing the weights"};
  // Two CTAs on an SM fill each other's waits.
  if (p.a.isConverted())
    cycles[2] /= s.ctasPerSm;
  limit = names[llvm::max_element(cycles) - cycles.begin()];
  bool straddles = s.overlap && s.mathGroups > 1 && !p.grouping &&
                   p.k > 32 * kStepK && variesAlongK(p.b.block) &&
                   !scalesColumns && p.b.getScaleStep(s.tileN) < s.mmaN;
  bool isOdd = variesAlongK(p.b.block) && !scalesColumns && s.mmaN % 16 != 0 &&
               s.mmaN < s.tileN;
  bool isUnshared = scalesColumns && p.a.scalesEachRow(s.tileM) &&
                    !p.a.isConverted() && !p.a.isSparse && !p.grouping &&
                    s.getGroupRows() == kMmaRows;
  return overlap(cycles, /*sharpness=*/7.6) * (isOdd ? kOddMmaWeight : 1) *
         (isUnshared ? kUnsharedScalesWeight : 1) *
         (straddles ? kStraddlingWeight : 1);
}

double CostModel::countOperandBytes() const {
  auto countRowBytes = [&](const Problem::Side &side, bool isWeights,
                           double readers) {
    double weight = isWeights ? kWeightRereadWeight : kTokenRereadWeight;
    return p.getTypicalRows(side) * side.getRowBytes(kStepK) *
           (1 + weight * (1 - 1 / readers));
  };
  return (countRowBytes(p.a, s.swap, across) +
          countRowBytes(p.b, !s.swap, down)) *
         groups * p.getTypicalK() / kStepK;
}

double CostModel::countSoftmaxCycles() const {
  return s.tileM * s.tileN * kSoftmaxCyclesPerElement +
         (p.b.hasSoftmax ? s.tileM : s.tileN) * kSoftmaxCyclesPerRow;
}

Epilogue CostModel::weighResult() const {
  double tileElements = s.tileM * s.tileN;
  double cycles = kTileCycles + s.swap * kTransposeCycles;
  if (p.a.isDecoded() && p.a.resultBlock != 0)
    cycles += s.tileN * kResultScaleCycles;
  double stores = countStores(p, s);
  // A CTA's last tile has no other to hide its stores.
  if (s.holdStores && tiles > waveCtas)
    stores -= kDeferredStoreGain * std::min<double>(s.storeBuffers, stores) *
              (1 - waveCtas / tiles);
  if (s.storeBuffers == 0)
    cycles += tileElements * p.resultBytes / kDirectStoreBytesPerCycle;
  else
    cycles += s.mathGroups * stores *
              (p.accumulate ? kAddingStoreCycles : kStoreCycles) / s.splitK;
  if (p.a.hasSoftmax || p.b.hasSoftmax)
    cycles += countSoftmaxCycles();
  if (p.countRowCtas(s) > 1)
    cycles += s.clusterN * kExchangeCyclesPerCta;
  return {cycles, elements * p.resultBytes * (1 + p.accumulate) * kWriteWeight};
}

Epilogue CostModel::weighStatistics() const {
  double cycles = kTileCycles + countSoftmaxCycles();
  if (!s.keepLogits)
    return {cycles, 0};
  double stores = s.tileM * s.tileN * sizeof(float) /
                  static_cast<double>(kMmaRows * kSwizzleBytes);
  return {cycles + stores * kStoreCycles,
          elements * sizeof(float) * kWriteWeight};
}

double CostModel::timeWave(double activeCtas, Epilogue epilogue) {
  double steps = llvm::divideCeilSigned(p.getTypicalK(), kStepK * s.splitK);
  double mmaCycles = p.countProducts() * s.tileM * s.tileN * p.a.mmaBits / 8.0 /
                     (p.a.isSparse ? 64.0 : 32.0);
  bool isRagged = p.a.grouping || p.b.grouping;
  double readers = s.getClusterSize() == 1 && down > 1 && !isRagged
                       ? kNeighborSharing
                       : s.clusterM;
  double aRows =
             s.tileM * p.a.getRowBytes(kStepK) / static_cast<double>(kStepK),
         bRows =
             s.tileN * p.b.getRowBytes(kStepK) / static_cast<double>(kStepK);
  // Gathered rows cannot be multicast.
  double aShare = p.a.isGathered ? aRows : aRows / s.clusterN;
  double rowsRead = aShare + (p.b.isGathered ? bRows : bRows / readers);
  // An odd tile that is left over cannot stand upright. Half of all ragged
  // groups have one.
  if (s.pivot)
    rowsRead -=
        (isRagged ? (down - 1) / (down - 0.5) : 1 - std::fmod(down, 2) / down) *
        (bRows / 2 - (aRows - aShare));
  if (isRagged)
    rowsRead += kRaggedRowWeight * s.tileM;
  else if (s.pivot)
    rowsRead += weighFreshRows(aRows, 2 * across);
  else if (s.clusterM != s.clusterN && !s.swap)
    rowsRead += s.clusterN > s.clusterM ? weighFreshRows(bRows, down)
                                        : weighFreshRows(aRows, across);
  // The clock does not recover for a short last wave. Ragged groups thin out
  // over a longer time.
  double slowdown =
      std::min((isRagged ? activeCtas : tiles) / smCount, 1.0) *
      (mmaCycles * kSlowdownPerMmaCycle + rowsRead * kSlowdownPerRow);

  double ctasPerSm = std::max(activeCtas / usedSms, 1.0);
  double loop = ctasPerSm * steps * (stepCycles + slowdown);
  if (!p.grouping && tiles <= 2 * waveCtas)
    loop *= 1 + kEmptyTileWeight *
                    (1 - countUnits(p.a, s.tileM) / (down * s.clusterM));
  double after =
      epilogue.cyclesPerTile * (1 + (ctasPerSm - 1) * kSharedEpilogueWeight);
  // A second slot in tensor memory lets the next tile's MMAs run meanwhile.
  bool hidesEpilogue = p.usesTensorMemory() && !p.promotes &&
                       countAccumulatorSlots(p, s) > 1 && tiles > smCount;
  double busy = (hidesEpilogue ? std::max(loop, after) : loop + after) /
                kCyclesPerMicrosecond;
  double memory = activeCtas / tiles * (countOperandBytes() + epilogue.bytes) /
                  memoryBytesPerMicrosecond;
  if (tiles < smCount && !leavesRoomForNextKernel(p, s, target))
    memory *= 1 + kCrowdingWeight * std::pow(1 - tiles / smCount, 2);
  double latency = steps * kStepK / s.tileK * kMemoryLatency / s.stages /
                   kCyclesPerMicrosecond;
  if (std::max(memory, latency) > busy)
    limit = memory > latency ? "memory bandwidth" : "memory latency";
  return overlap({busy, memory, latency}, /*sharpness=*/3.3);
}

double CostModel::timeWaves(Epilogue epilogue) {
  double rest = std::fmod(tiles, waveCtas);
  double time = rest > 0 ? timeWave(rest, epilogue) : 0;
  if (tiles >= waveCtas)
    time += std::floor(tiles / waveCtas) * timeWave(waveCtas, epilogue);
  return time;
}

/// Such CTAs compute one tile and end, so each further wave is like a launch.
/// A range of M that takes a smaller one's schedule may need several.
double CostModel::timeSplits() const {
  double sum = p.countProducts() * s.tileM * s.tileN * sizeof(float) /
               kSplitBytesPerCycle / kCyclesPerMicrosecond;
  double resident = waveCtas * (leavesRoomForNextKernel(p, s, target) ? 2 : 1);
  // A CTA also starts for each tile that the groups turn out not to need.
  double ctas = p.countMostTiles(s) * s.splitK;
  return sum + (std::ceil(ctas / resident) - 1) * (sum + kLaunchTime);
}

double CostModel::timeDequantizing() const {
  double weights = static_cast<double>(p.groups) * p.b.rows * p.b.parts * p.k;
  // One kernel reads half a byte of each weight and writes one, or else four
  // kernels read a byte of each element and write two.
  if (p.b.bits == 8)
    return kLaunchTime + 1.75 * weights / memoryBytesPerMicrosecond;
  return 4 * kLaunchTime + 3 * (weights + static_cast<double>(p.a.rows) * p.k) /
                               memoryBytesPerMicrosecond;
}

Cost CostModel::estimate() {
  double time = s.keepLogits
                    ? elements * kKeptLogitBytes / memoryBytesPerMicrosecond
                    : timeWaves(weighResult());
  if (p.needsStatistics(s))
    time += timeWaves(weighStatistics()) + 2 * kLaunchTime;

  double lastBytes =
      std::min(tiles, waveCtas) * s.tileM * s.tileN * p.resultBytes / s.splitK;
  bool drifts = (p.a.grouping || p.b.grouping) && tiles > waveCtas;
  double steps = kRampSteps + (drifts ? kDriftSteps : 0);
  time += kLaunchTime + steps * stepCycles / kCyclesPerMicrosecond +
          lastBytes * kLastWriteWeight / memoryBytesPerMicrosecond;
  if (s.clusterM * s.clusterN > 1)
    time += kMulticastTime;
  if (s.splitK > 1)
    time += timeSplits();
  if (s.dequantize)
    time += timeDequantizing();
  // A separate quantizer reads two bytes of each weight, and writes one.
  if (const Problem::Side &weights = s.swap ? p.a : p.b;
      weights.hasQuantizer && !weights.isFused)
    time += kLaunchTime +
            3.0 * p.groups * weights.rows * p.k / memoryBytesPerMicrosecond;
  if (tiles <= waveCtas && leavesRoomForNextKernel(p, s, target))
    time -= kEarlyStartGain;
  if (tiles <= waveCtas && s.prefetch > 0 && !p.a.isConverted() &&
      p.getTypicalK() <= kShortSteps * kStepK * s.splitK)
    time += kPrefetchDelay;
  time -=
      kPrefetchGain * std::sqrt(s.prefetch * countWeightBytes(p, s) / 1024.0) *
      std::min(1.0,
               countOperandBytes() / memoryBytesPerMicrosecond / kPrefetchSpan);
  return {time, limit, static_cast<int64_t>(std::ceil(tiles / waveCtas))};
}

Cost fp8gemm::estimateCost(const Problem &problem, const Schedule &schedule,
                           const Target &target, int64_t smCount) {
  return CostModel(problem, schedule, target,
                   smCount > 0 ? smCount : target.usualSmCount)
      .estimate();
}
