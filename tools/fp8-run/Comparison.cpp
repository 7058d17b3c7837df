//===- Comparison.cpp - Hold a result to the numerical contract -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Comparison.h"

#include "Random.h"
#include "Reference.h"

#include <algorithm>
#include <set>
#include <sstream>

namespace fp8gemm::run {

static constexpr double kMinSampledRows = 16;
/// Bounds the reference's memory.
static constexpr double kMaxSampledOutputs = 1 << 24;
/// How far one sum may stray, as a multiple of what the contract allows for the
/// root mean square of all. Rounding errors have light tails.
static constexpr double kOutlierFactor = 16;

/// The contract's bound on the sums, before they are rounded to the result.
static double getAccumulationBound(const Workload &workload) {
  if (!workload.fastAccumulation)
    return 2e-4;
  // The contract stops at this K. Truncation errors grow at most linearly.
  return 4e-3 * std::max(1.0, static_cast<double>(workload.k) / 16384);
}

static double getNormBound(const Workload &workload, ElementType type) {
  double bound = type == ElementType::BF16  ? 2e-3
                 : type == ElementType::F16 ? 4e-4
                                            : 0;
  return std::max(bound, getAccumulationBound(workload));
}

template <typename... Parts>
static std::string join(const Parts &...parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

static std::string formatPlace(const Matrix &result, int64_t row,
                               int64_t column) {
  if (result.shape.rank == 2)
    return join("[", row, ", ", column, "]");
  int64_t m = result.shape.sizes[1];
  return join("[", row / m, ", ", row % m, ", ", column, "]");
}

/// Looks at every element for one that was skipped, or written by mistake.
static std::string findMisplacedWrite(const Workload &workload,
                                      const std::vector<Segment> &segments,
                                      const Matrix &before,
                                      const Matrix &after) {
  std::vector<bool> inGroup(workload.n == 0 ? 0 : after.countRows());
  if (inGroup.empty())
    return {};
  for (const Segment &segment : segments)
    std::fill_n(inGroup.begin() + after.getRow(segment.group, segment.firstRow),
                segment.getRows(), true);

  for (int64_t row = 0; row < after.countRows(); ++row) {
    for (int64_t column = 0; column < workload.n; ++column) {
      if (!inGroup[row]) {
        if (before.getBits(row, column) != after.getBits(row, column))
          return join("element ", formatPlace(after, row, column),
                      " belongs to no group, but was written");
      } else if (double value = after.get(row, column); !std::isfinite(value)) {
        return join("element ", formatPlace(after, row, column), " is ", value,
                    std::isnan(value) && !workload.accumulate
                        ? ", so it may never have been written"
                        : "");
      }
    }
  }
  return {};
}

/// An accumulated element may rightly keep its value, so none proves that it
/// was skipped. But if a tile was, its rows have the most such elements.
static int64_t findLeastChangedRow(const Workload &workload,
                                   const Segment &segment, const Matrix &before,
                                   const Matrix &after) {
  int64_t leastChanged = segment.firstRow, mostKept = 0;
  for (int64_t row = segment.firstRow; row < segment.endRow; ++row) {
    int64_t kept = 0, resultRow = after.getRow(segment.group, row);
    for (int64_t column = 0; column < workload.n; ++column)
      kept +=
          before.getBits(resultRow, column) == after.getBits(resultRow, column);
    if (kept > mostKept) {
      mostKept = kept;
      leastChanged = row;
    }
  }
  return leastChanged;
}

/// The share of each segment's rows that the budget pays for.
static double getSampledShare(const Workload &workload,
                              const std::vector<Segment> &segments,
                              const ComparisonOptions &options) {
  double rows = 0, terms = 0;
  for (const Segment &segment : segments) {
    rows += static_cast<double>(segment.getRows());
    terms += static_cast<double>(segment.getRows() * segment.getDepth());
  }
  if (rows <= kMinSampledRows)
    return 1;
  double n = std::max(static_cast<double>(workload.n), 1.0);
  double affordable = std::min(static_cast<double>(options.maxMultiplyAdds) /
                                   std::max(terms, rows),
                               kMaxSampledOutputs / rows);
  return std::clamp(affordable / n, kMinSampledRows / rows, 1.0);
}

/// The first row, the last, and one from each stretch of rows, so that the
/// sample has no long gap.
static std::set<int64_t> chooseRows(const Segment &segment, double share,
                                    Random &random) {
  int64_t rows = segment.getRows();
  int64_t count = std::llround(share * static_cast<double>(rows));
  std::set<int64_t> sample = {segment.firstRow, segment.endRow - 1};
  for (int64_t stretch = 0; stretch < count; ++stretch) {
    int64_t begin = stretch * rows / count;
    uint64_t length = (stretch + 1) * rows / count - begin;
    sample.insert(sample.end(),
                  segment.firstRow + begin +
                      static_cast<int64_t>(random.bits() % length));
  }
  return sample;
}

namespace {

/// Holds the elements of a result to their own bounds, and sums their errors.
class Tally {
public:
  Tally(const Workload &workload, const Matrix &result)
      : workload(workload), result(result) {}

  void add(int64_t row, int64_t column, const Expected &expected) {
    double exact = expected.value, actual = result.get(row, column);
    double rounded = decode(result.type, encode(result.type, exact));
    squaredError += (actual - exact) * (actual - exact);
    squaredRounding += (rounded - exact) * (rounded - exact);
    squaredNorm += exact * exact;
    ++numCompared;

    double sumError =
        kOutlierFactor * getAccumulationBound(workload) *
        std::max(std::abs(exact), std::sqrt(expected.squaredTerms));
    double allowed =
        sumError + getHalfUlp(result.type, std::abs(exact) + sumError);
    if (std::abs(actual - exact) > allowed && numWrong++ == 0)
      firstWrong = join(formatPlace(result, row, column), ", is ", actual,
                        " instead of ", exact);
  }

  void judge(Comparison &comparison) const {
    comparison.error = getRelative(squaredError);
    // With a tiny K, the outputs take so few values that even rounding them
    // correctly may exceed the contract, which counts on their errors
    // averaging.
    if (numCompared >= kMinOutputsForNorm)
      comparison.bound = std::max(getNormBound(workload, result.type),
                                  1.1 * getRelative(squaredRounding));

    if (numWrong != 0)
      comparison.mismatch =
          join(numWrong, " of ", numCompared,
               " compared elements are wrong; the first, ", firstWrong);
    else if (comparison.bound && comparison.error > *comparison.bound)
      comparison.mismatch = join("the relative error is ", comparison.error,
                                 ", above the bound of ", *comparison.bound);
  }

private:
  double getRelative(double squared) const {
    return squared == 0 ? 0 : std::sqrt(squared / squaredNorm);
  }

  const Workload &workload;
  const Matrix &result;
  double squaredError = 0, squaredNorm = 0, squaredRounding = 0;
  int64_t numCompared = 0, numWrong = 0;
  std::string firstWrong;
};

} // namespace

Comparison compare(const Workload &workload,
                   const std::vector<Matrix> &arguments, const Matrix &result,
                   const ComparisonOptions &options) {
  const Matrix &before = arguments[workload.result];
  std::vector<Segment> segments = findSegments(workload, arguments);
  Comparison comparison;
  comparison.mismatch = findMisplacedWrite(workload, segments, before, result);
  if (!comparison.mismatch.empty() || workload.n == 0)
    return comparison;

  double share = getSampledShare(workload, segments, options);
  Random random(options.seed);
  Tally tally(workload, result);
  for (const Segment &segment : segments) {
    std::set<int64_t> sample = chooseRows(segment, share, random);
    if (workload.accumulate)
      sample.insert(findLeastChangedRow(workload, segment, before, result));
    comparison.sampled |=
        static_cast<int64_t>(sample.size()) < segment.getRows();

    std::vector<Expected> reference = computeReference(
        workload, arguments, segment, {sample.begin(), sample.end()});
    auto expected = reference.begin();
    for (int64_t row : sample) {
      comparison.rows.push_back(result.getRow(segment.group, row));
      for (int64_t column = 0; column < workload.n; ++column)
        tally.add(comparison.rows.back(), column, *expected++);
    }
  }
  tally.judge(comparison);
  return comparison;
}

} // namespace fp8gemm::run
