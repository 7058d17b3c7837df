//===- Variants.cpp - The schedules of a dynamic M ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// M is cut into ranges, and each proposes its best schedule. A few of those are
// kept as kernels, and each range takes the fastest of them. One kernel may
// serve ranges that lie far apart, since what suits an M depends on how well
// its tiles fill the last wave.
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Schedule/Scheduling.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// The last range is scheduled for so many rows in each group.
static constexpr int64_t kManyRows = 16384;
/// The cost model does not see that fields such as `raster` were chosen for
/// another M. So a schedule counts as this much slower for each doubling away.
static constexpr double kLossPerDoubling = 0.01;
static constexpr double kNeverChosen = 1e3;

namespace {
struct Interval {
  int64_t begin, end;
  /// The M that it is scheduled for.
  int64_t m;
  /// How often calls have an M in it.
  double frequency;
  Candidate best;
};

/// A schedule, and for each range how much longer it takes than the best one.
struct Proposal {
  Schedule schedule;
  SmallVector<double> losses;
};
} // namespace

/// The largest M of each range.
static SmallVector<int64_t> listRangeEnds(const Problem &problem) {
  SmallVector<int64_t> ends;
  int64_t groups = problem.countGroupsIn(problem.a);
  // With fewer rows than groups, it matters how many groups can be active.
  if (isUnaligned(problem.grouping))
    for (int64_t m = 8; m <= groups; m *= 2)
      ends.push_back(m);
  // With row ids, M says exactly how many tiles there are.
  if (problem.grouping == Grouping::RowIds) {
    auto getStep = [](uint64_t m) {
      return m < 8192 ? kGroupAlignment : llvm::bit_floor(m) / 4;
    };
    for (int64_t m = kGroupAlignment; m <= kManyRows * groups; m += getStep(m))
      ends.push_back(m);
    return ends;
  }
  // The sizes of groups vary more than finer ranges would tell apart.
  auto getStep = [&](int64_t rows) -> int64_t {
    return problem.a.grouping || rows < 32 ? rows
           : rows < 64                     ? 16
           : rows < 192                    ? 32
           : rows < 1024                   ? 64
           : rows < 4096                   ? 128
           : rows < 8192                   ? 512
                                           : 4096;
  };
  for (int64_t rows = 8; rows <= kManyRows; rows += getStep(rows))
    ends.push_back(rows * groups);
  return ends;
}

static std::vector<Interval>
scheduleEachRange(Problem problem, const Target &target, int64_t smCount) {
  std::vector<Interval> ranges;
  SmallVector<int64_t> ends = listRangeEnds(problem);
  int64_t begin = 0;
  for (int64_t last : ends) {
    bool isLast = last == ends.back();
    // Ragged groups of many rows have no reason to fill the range.
    problem.a.rows = isUnaligned(problem.grouping) && last > problem.groups
                         ? last * 3 / 4
                         : last;
    SmallVector<Candidate> ranked = rankSchedules(problem, target, smCount);
    // Their workspace grows with M, which has no bound there.
    if (isLast)
      llvm::erase_if(ranked, [](const Candidate &each) {
        return each.schedule.keepLogits;
      });
    if (ranked.empty())
      return {};
    // Each doubling of M is as common as any other, and so is a power of two.
    double frequency = std::log2(last / std::max(begin - 1.0, 1.0)) +
                       llvm::isPowerOf2_64(last);
    int64_t end = (isLast ? kMaxExtent : last) + 1;
    ranges.push_back({std::exchange(begin, end), end, problem.a.rows, frequency,
                      ranked.front()});
  }
  return ranges;
}

static Proposal weigh(const Schedule &schedule, ArrayRef<Interval> ranges,
                      Problem problem, const Target &target, int64_t smCount) {
  SmallVector<int64_t> origins;
  for (const Interval &range : ranges)
    if (range.best.schedule == schedule)
      origins.push_back(range.m);
  Proposal proposal{schedule, {}};
  for (const Interval &range : ranges) {
    problem.a.rows = range.m;
    double time = estimateCost(problem, schedule, target, smCount).microseconds;
    double doublings = kNeverChosen;
    for (double origin : origins)
      doublings = std::min(doublings, std::abs(std::log2(range.m / origin)));
    // A larger M would have more logits than may be kept.
    proposal.losses.push_back(schedule.keepLogits && range.m > origins.back()
                                  ? kNeverChosen
                                  : time / range.best.cost.microseconds - 1 +
                                        doublings * kLossPerDoubling);
  }
  return proposal;
}

static const Proposal &findBest(ArrayRef<const Proposal *> kept, size_t range) {
  return **llvm::min_element(kept, [&](const Proposal *x, const Proposal *y) {
    return x->losses[range] < y->losses[range];
  });
}

/// A large loss in one range counts more than small ones in several.
static double sumLosses(ArrayRef<const Proposal *> kept,
                        ArrayRef<Interval> ranges) {
  constexpr double kTolerableLoss = 0.1;
  double sum = 0;
  for (auto [i, range] : llvm::enumerate(ranges)) {
    double loss = findBest(kept, i).losses[i];
    sum += range.frequency * loss * (1 + loss / kTolerableLoss);
  }
  return sum;
}

/// Replaces one kept proposal after another while that lowers the sum.
static SmallVector<const Proposal *> keepFew(ArrayRef<Proposal> proposals,
                                             ArrayRef<Interval> ranges) {
  size_t count = std::min(proposals.size(), kMaxVariants);
  auto kept = llvm::map_to_vector(llvm::seq(count), [&](size_t i) {
    return &proposals[i * proposals.size() / count];
  });
  double least = sumLosses(kept, ranges);
  for (bool hasImproved = true; std::exchange(hasImproved, false);) {
    for (const Proposal *&place : kept) {
      for (const Proposal &other : proposals) {
        const Proposal *former = std::exchange(place, &other);
        if (double sum = sumLosses(kept, ranges); sum < least) {
          least = sum;
          hasImproved = true;
        } else {
          place = former;
        }
      }
    }
  }
  return kept;
}

SmallVector<Variant> fp8gemm::planVariants(const Problem &problem,
                                           const Target &target,
                                           int64_t smCount) {
  std::vector<Interval> ranges = scheduleEachRange(problem, target, smCount);
  std::vector<Proposal> proposals;
  for (const Interval &range : ranges)
    if (llvm::none_of(proposals, [&](const Proposal &each) {
          return each.schedule == range.best.schedule;
        }))
      proposals.push_back(
          weigh(range.best.schedule, ranges, problem, target, smCount));
  SmallVector<const Proposal *> kept = keepFew(proposals, ranges);

  SmallVector<Variant> variants;
  for (auto [i, range] : llvm::enumerate(ranges)) {
    const Schedule &schedule = findBest(kept, i).schedule;
    auto *variant = llvm::find_if(variants, [&](const Variant &each) {
      return each.schedule == schedule;
    });
    if (variant == variants.end())
      variant = &variants.emplace_back(Variant{{}, schedule});
    if (variant->ranges.empty() || variant->ranges.back().end != range.begin)
      variant->ranges.push_back({range.begin, range.end});
    variant->ranges.back().end = range.end;
  }
  return variants;
}
