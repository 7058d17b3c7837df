//===- Variants.cpp - The schedules of a dynamic M ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// M is cut into ranges, and each gets its best schedule. While that makes too
// many kernels, the range that loses least takes a neighbor's schedule.
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Schedule/Scheduling.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// For each group. The last range has no end in practice.
static constexpr std::array<int64_t, 28> kRangeEnds = {
    8,    16,   32,   48,   64,   96,   128,   160,  192,  256,
    320,  384,  512,  640,  768,  1024, 1280,  1536, 2048, 2560,
    3072, 4096, 5120, 6144, 7168, 8192, 12288, 16384};

/// How often calls have an M in the range that ends at `m`. Powers of two are
/// the most common, and the first range has four of them.
static double getFrequency(int64_t m) {
  return m == kRangeEnds.front() ? 64 : llvm::isPowerOf2_64(m) ? 16 : 1;
}

namespace {
/// Neighboring ranges with one schedule.
struct Run {
  Variant variant;
  /// The M that each range is scheduled for, and its least time there.
  SmallVector<std::pair<int64_t, double>> samples;
};

/// What it costs to give a run its neighbor's schedule.
struct Merge {
  size_t from, into;
  double loss;
};
} // namespace

static void absorb(Run &run, const Run &neighbor) {
  run.variant.begin = std::min(run.variant.begin, neighbor.variant.begin);
  run.variant.end = std::max(run.variant.end, neighbor.variant.end);
  run.samples.append(neighbor.samples);
}

/// The largest M of each range.
static SmallVector<int64_t> listRangeEnds(const Problem &problem) {
  SmallVector<int64_t> ends;
  int64_t groups = problem.countGroupsIn(problem.a);
  // With fewer rows than groups, it matters how many groups can be active.
  if (isUnaligned(problem.grouping))
    for (int64_t m = kRangeEnds.front(); m <= groups; m *= 2)
      ends.push_back(m);
  // The sizes of groups vary more than finer ranges would tell apart.
  for (int64_t rows : kRangeEnds)
    if (!problem.a.grouping || llvm::isPowerOf2_64(rows))
      ends.push_back(rows * groups);
  return ends;
}

static std::vector<Run> scheduleEachRange(Problem problem, const Target &target,
                                          int64_t smCount) {
  std::vector<Run> runs;
  SmallVector<int64_t> ends = listRangeEnds(problem);
  int64_t end = 0;
  for (int64_t m : ends) {
    bool isLast = m == ends.back();
    int64_t begin = std::exchange(end, (isLast ? kMaxExtent : m) + 1);
    // Ragged groups of many rows have no reason to fill the range.
    problem.a.rows =
        isUnaligned(problem.grouping) && m > problem.groups ? m * 3 / 4 : m;
    SmallVector<Candidate> ranked = rankSchedules(problem, target, smCount);
    // Their workspace grows with M, which has no bound there.
    if (isLast)
      llvm::erase_if(ranked, [](const Candidate &each) {
        return each.schedule.keepLogits;
      });
    if (ranked.empty())
      return {};
    Run run{{begin, end, ranked.front().schedule},
            {{problem.a.rows, ranked.front().cost.microseconds}}};
    if (!runs.empty() && runs.back().variant.schedule == run.variant.schedule)
      absorb(runs.back(), run);
    else
      runs.push_back(run);
  }
  return runs;
}

static Merge findCheapestMerge(ArrayRef<Run> runs, Problem problem,
                               const Target &target, int64_t smCount) {
  SmallVector<Merge> merges;
  auto weigh = [&](size_t from, size_t into) {
    double loss = 0;
    for (auto [m, least] : runs[from].samples) {
      problem.a.rows = m;
      auto time = [&](size_t run) {
        return estimateCost(problem, runs[run].variant.schedule, target,
                            smCount)
            .microseconds;
      };
      loss += (time(into) - time(from)) / least * getFrequency(m);
    }
    merges.push_back({from, into, loss});
  };
  for (size_t i = 1; i < runs.size(); ++i) {
    weigh(i - 1, i);
    // A larger M would have more logits than may be kept.
    if (!runs[i - 1].variant.schedule.keepLogits)
      weigh(i, i - 1);
  }
  return *llvm::min_element(
      merges, [](const Merge &x, const Merge &y) { return x.loss < y.loss; });
}

SmallVector<Variant> fp8gemm::planVariants(const Problem &problem,
                                           const Target &target,
                                           int64_t smCount) {
  std::vector<Run> runs = scheduleEachRange(problem, target, smCount);
  while (runs.size() > kMaxVariants) {
    Merge merge = findCheapestMerge(runs, problem, target, smCount);
    absorb(runs[merge.into], runs[merge.from]);
    runs.erase(runs.begin() + merge.from);
  }
  return llvm::map_to_vector(runs, [](const Run &run) { return run.variant; });
}
