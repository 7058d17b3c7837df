//===- Layer.cpp - Plans for a layer of experts ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Schedule/Scheduling.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// What a small kernel adds to a chain of dependent launches.
static constexpr double kQuantizerMicroseconds = 1.5;
/// The share of the memory's rate that it reaches.
static constexpr double kQuantizerRate = 0.85;
/// The last range of tokens starts here.
static constexpr int64_t kManyTokens = 16384;

/// A result of this size is still in L2 for the next kernel.
static constexpr int64_t kCachedBytes = 16 << 20;

namespace {
/// Schedules one matmul of a layer. The cost model was fitted to matmuls that
/// follow their like, so these rules add what a chain of different kernels
/// does.
class Step {
public:
  Step(const Problem &problem, const Target &target, int64_t smCount)
      : p(problem), target(target),
        smCount(smCount > 0 ? smCount : target.usualSmCount) {}

  std::optional<Candidate> pick(bool streams) const;

private:
  Schedule share(const Candidate &best) const;
  Schedule divide(const Candidate &best) const;
  Schedule shrink(const Schedule &best) const;
  Schedule completeOr(const Schedule &partial, const Schedule &fallback) const;

  const Problem &p;
  const Target &target;
  int64_t smCount;
};
} // namespace

Schedule Step::completeOr(const Schedule &partial,
                          const Schedule &fallback) const {
  Schedule s = completeSchedule(p, partial, target);
  return explainIllegal(p, s, target) || isLikelyToSpill(p.orient(s), s, target)
             ? fallback
             : s;
}

/// With few rows, the gaps between short tiles count. A second CTA on each SM
/// fills them, and a tall tile has fewer.
Schedule Step::share(const Candidate &best) const {
  // A second tile for a group costs less than wider MMAs for all that decode.
  int64_t typical = p.getTypicalRows(p.a);
  int64_t columns = llvm::PowerOf2Ceil(
      std::max<int64_t>(p.b.isDecoded() ? 3 * typical / 2 : 2 * typical, 8));
  auto countTiles = [&](int64_t rows) {
    return p.countActiveGroups() * llvm::divideCeilSigned(p.b.rows, rows);
  };
  int64_t rows = std::max<int64_t>(2 * kMmaRows / p.b.parts,
                                   p.b.isDecoded() ? p.b.resultBlock : 0);
  if (columns > 16 || countTiles(rows) <= smCount || best.schedule.splitK > 1 ||
      smCount != target.usualSmCount)
    return best.schedule;
  Schedule shared{rows, columns, /*swap=*/1};
  bool isTall = p.b.parts == 1 && countTiles(rows) > 2 * smCount;
  if (isTall && !p.b.isConverted())
    shared.tileM *= 2;
  if (!isTall || p.b.isConverted())
    shared.ctasPerSm = 2;
  return completeOr(shared, best.schedule);
}

/// A lone wave of 4-bit weights waits for their decoding to 16 bits. Small CTAs
/// of a few steps each give every SM more warps for that, and start earlier.
Schedule Step::divide(const Candidate &best) const {
  constexpr int64_t kSteps = 4, kMostSplits = 8;
  const Schedule &s = best.schedule;
  if (!p.b.isDecoded() || p.b.mmaBits != 16 || best.cost.waves > 1 ||
      s.ctasPerSm > 1 || s.tileN > 8 || smCount != target.usualSmCount)
    return s;
  Schedule divided{kMmaRows, s.tileN, /*swap=*/1};
  int64_t steps = llvm::divideCeilSigned(p.k, s.tileK);
  divided.splitK = std::clamp<int64_t>(llvm::divideCeilSigned(steps, kSteps), 1,
                                       kMostSplits);
  divided.ctasPerSm = divided.splitK > 1 ? 3 : 2;
  if (divided.splitK == 1)
    divided.stages = std::max<int64_t>(steps, 2);
  int64_t ctas = p.countActiveGroups() * divided.splitK *
                 llvm::divideCeilSigned(p.b.rows, kMmaRows);
  return ctas <= 2 * smCount ? completeOr(divided, s) : s;
}

/// A short K is bound by writing the result, and a smaller tile leaves the
/// registers to defer that.
Schedule Step::shrink(const Schedule &best) const {
  if (best.swap || best.tileM * best.tileN < 128 * 256 || p.k > 4 * kUsualTileK)
    return best;
  Schedule smaller{best.tileM, best.tileN / 2, /*swap=*/0};
  smaller.clusterM = best.clusterM;
  smaller.clusterN = best.clusterN;
  smaller.holdStores = 1;
  smaller.dequantize = best.dequantize;
  return completeOr(smaller, best);
}

std::optional<Candidate> Step::pick(bool streams) const {
  SmallVector<Candidate> ranked = rankSchedules(p, target, smCount);
  if (ranked.empty())
    return std::nullopt;
  // The SMs come free one by one. Those that do first would each take two
  // small CTAs for the whole kernel, and leave the last ones idle.
  const auto *spread = llvm::find_if(ranked, [&](const Candidate &each) {
    return each.cost.waves <= 1 ||
           !leavesRoomForNextKernel(p.orient(each.schedule), each.schedule,
                                    target);
  });
  Candidate best = spread == ranked.end() ? ranked.front() : *spread;
  Schedule &s = best.schedule;
  if (p.mma->isAwaited()) {
    s = divide(best);
    s = shrink(share(best));
    // Stages that a CTA never fills would only keep it from starting early.
    if (best.cost.waves <= 1 && s.ctasPerSm == 1)
      s.stages = std::clamp<int64_t>(llvm::divideCeilSigned(p.k, s.tileK), 2,
                                     s.stages);
  }
  if (streams && s.swap)
    s.evictA = 1;
  return best;
}

std::optional<LayerVariant> fp8gemm::planLayer(ArrayRef<LayerProblem> ways,
                                               int64_t tokens, int64_t topK,
                                               const Target &target,
                                               int64_t smCount) {
  int64_t slots = tokens * topK;
  // One token's experts differ, so no weights are read twice without a sort.
  bool sorts =
      tokens != 1 || llvm::all_of(ways, std::mem_fn(&LayerProblem::sorts));
  std::optional<LayerVariant> best;
  for (auto [index, each] : llvm::enumerate(ways)) {
    if (each.sorts() != sorts)
      continue;
    LayerProblem way = each;
    way.gateUp.a.rows = way.down.a.rows = slots;
    // The weights should not push out of L2 what the next kernel reads.
    bool streams =
        target.has(Target::Tma) &&
        slots * way.down.b.rows * way.down.resultBytes <= kCachedBytes;
    // With many active experts that slows the first matmul by up to 5%.
    std::optional<Candidate> gateUp = Step(way.gateUp, target, smCount)
                                          .pick(streams && tokens == 1),
                             down =
                                 Step(way.down, target, smCount).pick(streams);
    if (!gateUp || !down)
      continue;
    double time = gateUp->cost.microseconds + down->cost.microseconds;
    if (way.quantizedBytes != 0)
      time += kQuantizerMicroseconds +
              static_cast<double>(tokens) * way.quantizedBytes /
                  (kQuantizerRate * target.terabytesPerSecond * 1e6);
    if (!best || time < best->microseconds)
      best = {tokens,           tokens + 1,     index,
              gateUp->schedule, down->schedule, time};
  }
  return best;
}

std::vector<LayerVariant>
fp8gemm::planLayerVariants(ArrayRef<LayerProblem> ways, int64_t topK,
                           const Target &target, int64_t smCount) {
  std::vector<LayerVariant> variants;
  for (int64_t tokens = 1; tokens <= kManyTokens; tokens *= 2) {
    std::optional<LayerVariant> next =
        planLayer(ways, tokens, topK, target, smCount);
    if (!next)
      return {};
    auto getPlan = [](const LayerVariant &each) {
      return std::tie(each.way, each.gateUp, each.down);
    };
    next->begin = variants.empty() ? 0 : variants.back().end;
    if (variants.empty() || !(getPlan(variants.back()) == getPlan(*next)))
      variants.push_back(*next);
    variants.back().end = next->end;
  }
  variants.back().end = kMaxExtent + 1;
  // A plan for just one token cannot serve none.
  if (!ways[variants.front().way].sorts()) {
    LayerVariant none = variants[1];
    none.begin = 0;
    none.end = variants.front().begin = 1;
    variants.insert(variants.begin(), none);
  }
  return variants;
}
