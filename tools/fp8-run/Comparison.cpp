//===- Comparison.cpp - Hold a result to the numerical contract -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Comparison.h"

#include "Random.h"
#include "Reference.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <sstream>

namespace fp8gemm::run {

static constexpr int64_t kMinSampledRows = 16;
/// Bounds the reference's memory.
static constexpr int64_t kMaxSampledOutputs = int64_t(1) << 24;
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

static std::string findUnwritten(const Workload &workload,
                                 const Matrix &result) {
  for (int64_t row = 0; row < workload.m; ++row)
    for (int64_t column = 0; column < workload.n; ++column)
      if (double value = result.get(row, column); !std::isfinite(value))
        return join("element [", row, ", ", column, "] is ", value,
                    std::isnan(value) && !workload.accumulate
                        ? ", so it may never have been written"
                        : "");
  return {};
}

/// An accumulated element may rightly keep its value, so none proves that it
/// was skipped. But if a tile was, its rows have the most such elements.
static int64_t findLeastChangedRow(const Workload &workload,
                                   const Matrix &before, const Matrix &after) {
  int64_t leastChanged = 0, mostKept = 0;
  for (int64_t row = 0; row < workload.m; ++row) {
    int64_t kept = 0;
    for (int64_t column = 0; column < workload.n; ++column)
      kept += before.getBits(row, column) == after.getBits(row, column);
    if (kept > mostKept) {
      mostKept = kept;
      leastChanged = row;
    }
  }
  return leastChanged;
}

static std::vector<int64_t> chooseRows(const Workload &workload,
                                       const Matrix &before,
                                       const Matrix &after,
                                       const ComparisonOptions &options) {
  int64_t n = std::max<int64_t>(workload.n, 1),
          k = std::max<int64_t>(workload.k, 1);
  int64_t count =
      std::max(kMinSampledRows,
               std::min(options.maxMultiplyAdds / k, kMaxSampledOutputs) / n);
  if (count >= workload.m) {
    std::vector<int64_t> all(workload.m);
    std::iota(all.begin(), all.end(), 0);
    return all;
  }

  // One from each stretch of rows, so that the sample has no long gap.
  std::set<int64_t> sample = {0, workload.m - 1};
  Random random(options.seed);
  for (int64_t stretch = 0; stretch < count; ++stretch) {
    int64_t begin = stretch * workload.m / count;
    uint64_t length = (stretch + 1) * workload.m / count - begin;
    sample.insert(sample.end(),
                  begin + static_cast<int64_t>(random.bits() % length));
  }
  if (workload.accumulate)
    sample.insert(findLeastChangedRow(workload, before, after));
  return {sample.begin(), sample.end()};
}

Comparison compare(const Workload &workload,
                   const std::vector<Matrix> &arguments, const Matrix &result,
                   const ComparisonOptions &options) {
  Comparison comparison;
  comparison.mismatch = findUnwritten(workload, result);
  if (!comparison.mismatch.empty())
    return comparison;

  comparison.rows =
      chooseRows(workload, arguments[workload.result], result, options);
  std::vector<Expected> reference =
      computeReference(workload, arguments, comparison.rows);

  double squaredError = 0, squaredNorm = 0, squaredRounding = 0;
  double slack = kOutlierFactor * getAccumulationBound(workload);
  int64_t numWrong = 0;
  std::string firstWrong;
  auto expected = reference.begin();
  for (int64_t row : comparison.rows) {
    for (int64_t column = 0; column < workload.n; ++column, ++expected) {
      double exact = expected->value, actual = result.get(row, column);
      double rounded = decode(result.type, encode(result.type, exact));
      squaredError += (actual - exact) * (actual - exact);
      squaredRounding += (rounded - exact) * (rounded - exact);
      squaredNorm += exact * exact;

      double sumError =
          slack * std::max(std::abs(exact), std::sqrt(expected->squaredTerms));
      double allowed =
          sumError + getHalfUlp(result.type, std::abs(exact) + sumError);
      if (std::abs(actual - exact) > allowed && numWrong++ == 0)
        firstWrong = join("[", row, ", ", column, "], is ", actual,
                          " instead of ", exact);
    }
  }

  auto relative = [&](double squared) {
    return squared == 0 ? 0 : std::sqrt(squared / squaredNorm);
  };
  comparison.error = relative(squaredError);
  // With a tiny K, the outputs take so few values that even rounding them
  // correctly may exceed the contract, which counts on their errors averaging.
  if (static_cast<int64_t>(reference.size()) >= kMinOutputsForNorm)
    comparison.bound = std::max(getNormBound(workload, result.type),
                                1.1 * relative(squaredRounding));

  if (numWrong != 0)
    comparison.mismatch =
        join(numWrong, " of ", reference.size(),
             " compared elements are wrong; the first, ", firstWrong);
  else if (comparison.bound && comparison.error > *comparison.bound)
    comparison.mismatch = join("the relative error is ", comparison.error,
                               ", above the bound of ", *comparison.bound);
  return comparison;
}

} // namespace fp8gemm::run
