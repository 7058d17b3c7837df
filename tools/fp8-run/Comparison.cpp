//===- Comparison.cpp - Hold a result to the numerical contract -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Comparison.h"

#include "Random.h"
#include "Reference.h"

#include <algorithm>
#include <limits>
#include <set>
#include <sstream>

namespace fp8gemm::run {

static constexpr double kMinSampledRows = 16;
/// Bounds the reference's memory.
static constexpr double kMaxSampledOutputs = 1 << 24;
/// Covers the roundings of f32 in finding a block's scale and dividing by it.
static constexpr double kScalingError = 0x1p-21;

static double getRoundingBound(ElementType type) {
  switch (type) {
  case ElementType::BF16:
    return 2e-3;
  case ElementType::F16:
    return 4e-4;
  case ElementType::E4M3:
    return 3e-2;
  default:
    return 0;
  }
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

/// Looks at every element for one that was skipped, or written by mistake. A
/// region may rightly give what is not finite.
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
    for (int64_t column = 0; column < after.shape.sizes[after.shape.rank - 1];
         ++column) {
      if (!inGroup[row]) {
        if (after.getBits(row, column) !=
            (workload.zeroPadding ? 0 : before.getBits(row, column)))
          return join("element ", formatPlace(after, row, column),
                      " belongs to no group, but ",
                      workload.zeroPadding ? "is not zero" : "was written");
      } else if (double value = after.get(row, column);
                 !workload.region && !std::isfinite(value)) {
        return join("element ", formatPlace(after, row, column), " is ", value,
                    std::isnan(value) && !workload.accumulate
                        ? ", so it may never have been written"
                        : "");
      }
    }
  }
  return {};
}

/// An element may rightly keep its value, so none proves that it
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
    terms += static_cast<double>(segment.getRows() * segment.getK());
  }
  if (rows <= kMinSampledRows)
    return 1;
  double n = std::max(static_cast<double>(workload.getRowsOfB()), 1.0);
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
  Tally(const Workload &workload, const std::vector<Matrix> &outputs,
        double accumulationBound)
      : workload(workload), outputs(outputs), result(outputs[0]),
        accumulationBound(accumulationBound) {}

  void addRow(int64_t row, const Expected *expected) {
    for (int64_t first = 0, count = 0; first < workload.n; first += count) {
      count = std::min(workload.resultBlock, workload.n - first);
      double scale = 1;
      if (workload.resultScale) {
        scale = outputs[1].get(row, first / workload.resultBlock);
        if (!checkScale(row, first, scale, expected + first, count))
          continue;
      }
      for (int64_t column = first; column < first + count; ++column)
        add(row, column, scale, expected[column]);
    }
  }

  void judge(Comparison &comparison) const {
    comparison.error = getRelative(squaredError);
    // With a tiny K, the outputs take so few values that even rounding them
    // correctly may exceed the contract, which counts on their errors
    // averaging. An epilogue may magnify the product's error.
    double magnified = workload.hasEpilogue() ? getRelative(squaredTypical) : 0;
    double rounding = 1.1 * getRelative(squaredRounding);
    if (numCompared >= kMinOutputsForNorm)
      comparison.bound =
          std::max({getRoundingBound(result.type), accumulationBound,
                    std::sqrt(rounding * rounding + magnified * magnified)});

    if (numWrong != 0)
      comparison.mismatch =
          join(numWrong, " of ", numCompared,
               " compared elements are wrong; the first, ", firstWrong);
    else if (comparison.bound && comparison.error > *comparison.bound)
      comparison.mismatch = join("the relative error is ", comparison.error,
                                 ", above the bound of ", *comparison.bound);
  }

private:
  /// Whether the scale is right and its block holds numbers.
  bool checkScale(int64_t row, int64_t first, double scale,
                  const Expected *block, int64_t count) {
    double leastPeak = 0, mostPeak = 0;
    bool isFinite = true;
    for (const Expected *each = block; each != block + count; ++each) {
      if (std::isinf(each->maxError))
        return false;
      isFinite &= std::isfinite(each->value);
      leastPeak = std::fmax(leastPeak, std::abs(each->value) - each->maxError);
      mostPeak = std::fmax(mostPeak, std::abs(each->value) + each->maxError);
    }
    auto getScale = [&](double amax) {
      double exact = std::max<double>(amax / getLargest(result.type),
                                      std::numeric_limits<float>::min());
      return outputs[1].type == ElementType::E8M0
                 ? std::exp2(std::ceil(std::log2(exact)))
                 : exact;
    };
    double least = getScale(leastPeak * (1 - kScalingError));
    double most = getScale(mostPeak * (1 + kScalingError));
    if (isFinite ? scale >= least && scale <= most : std::isnan(scale))
      return isFinite;
    numCompared += count;
    if (numWrong == 0)
      firstWrong = join(formatPlace(result, row, first), ", has the scale ",
                        scale, " instead of ", isFinite ? least : NAN);
    numWrong += count;
    return false;
  }

  void add(int64_t row, int64_t column, double scale,
           const Expected &expected) {
    if (std::isinf(expected.maxError))
      return;
    ++numCompared;
    double exact = expected.value, actual = scale * result.get(row, column);
    if (!workload.resultScale)
      exact = saturate(result.type, exact);
    bool isRight = false;
    if (std::isfinite(exact) && std::isfinite(actual)) {
      double rounded =
          scale * decode(result.type, encode(result.type, exact / scale));
      squaredError += (actual - exact) * (actual - exact);
      squaredRounding += (rounded - exact) * (rounded - exact);
      squaredTypical += expected.typicalError * expected.typicalError;
      squaredNorm += exact * exact;
      double error =
          expected.maxError +
          (workload.resultScale ? kScalingError * std::abs(exact) : 0);
      isRight = std::abs(actual - exact) <=
                error + scale * getHalfUlp(result.type,
                                           (std::abs(exact) + error) / scale);
    } else if (std::isinf(actual)) {
      isRight = (actual > 0 ? exact : -exact) + expected.maxError >
                getLargest(result.type);
    } else {
      isRight = std::isnan(exact) && std::isnan(actual);
    }
    if (!isRight && numWrong++ == 0)
      firstWrong = join(formatPlace(result, row, column), ", is ", actual,
                        " instead of ", exact);
  }

  double getRelative(double squared) const {
    return squared == 0 ? 0 : std::sqrt(squared / squaredNorm);
  }

  const Workload &workload;
  const std::vector<Matrix> &outputs;
  const Matrix &result;
  double accumulationBound;
  double squaredError = 0, squaredNorm = 0, squaredRounding = 0,
         squaredTypical = 0;
  int64_t numCompared = 0, numWrong = 0;
  std::string firstWrong;
};

} // namespace

Comparison compare(const Workload &workload,
                   const std::vector<Matrix> &arguments,
                   const std::vector<Matrix> &outputs,
                   const ComparisonOptions &options) {
  const Matrix &before = arguments[workload.result], &result = outputs[0];
  std::vector<Segment> segments = findSegments(workload, arguments);
  Comparison comparison;
  comparison.mismatch = findMisplacedWrite(workload, segments, before, result);
  if (comparison.mismatch.empty() && workload.resultScale) {
    std::string mismatch = findMisplacedWrite(
        workload, segments, arguments[*workload.resultScale], outputs[1]);
    comparison.mismatch = mismatch.empty() ? "" : "in the scale, " + mismatch;
  }
  if (!comparison.mismatch.empty() || workload.n == 0)
    return comparison;

  double share = getSampledShare(workload, segments, options);
  Random random(options.seed);
  Tally tally(workload, outputs, getAccumulationBound(workload, arguments));
  for (const Segment &segment : segments) {
    std::set<int64_t> sample = chooseRows(segment, share, random);
    sample.insert(findLeastChangedRow(workload, segment, before, result));
    comparison.sampled |=
        static_cast<int64_t>(sample.size()) < segment.getRows();

    std::vector<Expected> reference = computeReference(
        workload, arguments, segment, {sample.begin(), sample.end()});
    const Expected *expected = reference.data();
    for (int64_t row : sample) {
      comparison.rows.push_back(result.getRow(segment.group, row));
      tally.addRow(comparison.rows.back(), expected);
      expected += workload.n;
    }
  }
  tally.judge(comparison);
  return comparison;
}

} // namespace fp8gemm::run
