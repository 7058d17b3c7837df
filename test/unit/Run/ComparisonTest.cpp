//===- ComparisonTest.cpp - Tests that fp8-run's check can fail -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Comparison.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

using namespace fp8gemm::run;
using fp8gemm::runtime::Layout;
using testing::HasSubstr;

namespace {

/// A of e4m3 with 1 x 128 scales, times B of e5m2, stored by columns, with
/// 32 x 32 scales.
struct Case {
  Case(int64_t m, int64_t n, int64_t k,
       ElementType resultType = ElementType::BF16, bool accumulate = false,
       uint64_t seed = 0)
      : workload{m, n, k, {0, 1, 1, 128}, {2, 3, 32, 32}, 4, accumulate} {
    arguments =
        layOutArguments(workload, {{ElementType::E4M3, {}},
                                   {ElementType::F32, {}},
                                   {ElementType::E5M2, {}, Layout::Columns},
                                   {ElementType::E8M0, {}},
                                   {resultType, {}}});
    fillArguments(workload, seed, arguments);
  }

  /// The plainest way to compute the first `depth` terms of each sum.
  Matrix multiply(int64_t depth, double factor = 1) const {
    Matrix result = arguments[4];
    for (int64_t i = 0; i < workload.m; ++i) {
      for (int64_t j = 0; j < workload.n; ++j) {
        double sum = workload.accumulate ? result.get(i, j) : 0;
        for (int64_t k = 0; k < depth; ++k)
          sum += arguments[0].get(i, k) * arguments[1].get(i, k / 128) *
                 arguments[2].get(j, k) * arguments[3].get(j / 32, k / 32);
        result.set(i, j, factor * sum);
      }
    }
    return result;
  }
  Matrix multiply() const { return multiply(workload.k); }

  Comparison check(const Matrix &result) const {
    return compare(workload, arguments, {result}, options);
  }

  Workload workload;
  std::vector<Matrix> arguments;
  ComparisonOptions options;
};

} // namespace

TEST(Workload, HasTheLayoutsAndDataThatWereAskedFor) {
  Case c(70, 65, 300);
  EXPECT_THAT(c.arguments[0].shape.strides,
              testing::ElementsAre(300, 1, 0, 0, 0));
  EXPECT_THAT(c.arguments[2].shape.strides,
              testing::ElementsAre(1, 65, 0, 0, 0));
  EXPECT_THAT(c.arguments[3].shape.sizes, testing::ElementsAre(3, 10, 0, 0, 0));
  EXPECT_TRUE(std::isnan(c.arguments[4].get(69, 64)));

  double sum = 0, squares = 0;
  for (uint8_t bits : c.arguments[0].bytes) {
    double value = decode(ElementType::E4M3, bits);
    sum += value;
    squares += value * value;
  }
  EXPECT_NEAR(sum / (70 * 300), 0, 0.05);
  EXPECT_NEAR(squares / (70 * 300), 1, 0.05);
  EXPECT_NE(c.arguments[1].get(0, 0), c.arguments[1].get(0, 1));

  EXPECT_EQ(Case(70, 65, 300).arguments[0].bytes, c.arguments[0].bytes);
  EXPECT_NE(Case(70, 65, 300, ElementType::BF16, false, 1).arguments[0].bytes,
            c.arguments[0].bytes);
}

TEST(Comparison, AcceptsARightResultWithTheContractsBound) {
  for (auto [type, bound] : {std::pair(ElementType::BF16, 2e-3),
                             {ElementType::F16, 4e-4},
                             {ElementType::F32, 2e-4}}) {
    for (bool accumulate : {false, true}) {
      Case c(70, 65, 150, type, accumulate);
      Comparison comparison = c.check(c.multiply());
      EXPECT_EQ(comparison.mismatch, "");
      EXPECT_EQ(comparison.bound, bound);
      EXPECT_GT(comparison.error, 0);
      EXPECT_EQ(comparison.rows.size(), 70U);
    }
  }
}

TEST(Comparison, AcceptsRightResultsThatAreTinyOrEmpty) {
  const std::array<int64_t, 3> shapes[] = {{1, 1, 256}, {1, 2, 1}, {5000, 1, 1},
                                           {0, 8, 8},   {8, 0, 8}, {70, 70, 0}};
  for (auto [m, n, k] : shapes) {
    for (uint64_t seed = 0; seed < 4; ++seed) {
      Case c(m, n, k, ElementType::BF16, false, seed);
      EXPECT_EQ(c.check(c.multiply()).mismatch, "") << m << " " << seed;
    }
  }
}

TEST(Comparison, ReportsAZeroedOutputAndADroppedKBlock) {
  for (auto [m, n, k] : {std::array<int64_t, 3>{70, 65, 384}, {1, 4, 7168}}) {
    Case c(m, n, k);
    EXPECT_THAT(c.check(c.multiply(0)).mismatch, HasSubstr("are wrong"));
    EXPECT_THAT(c.check(c.multiply(k - 128)).mismatch, HasSubstr("are wrong"));
  }
}

TEST(Comparison, ReportsOneWrongElementThatTheNormHides) {
  Case c(128, 128, 64);
  Matrix result = c.multiply();
  result.set(100, 7, result.get(100, 7) + 0.5);
  Comparison comparison = c.check(result);
  EXPECT_LT(comparison.error, comparison.bound);
  EXPECT_THAT(comparison.mismatch, HasSubstr("1 of 16384"));
  EXPECT_THAT(comparison.mismatch, HasSubstr("[100, 7]"));
}

TEST(Comparison, ReportsASmallBiasUnlessAccumulationIsFast) {
  Case c(70, 65, 64, ElementType::F32);
  Matrix result = c.multiply(64, 1.001);
  EXPECT_THAT(c.check(result).mismatch, HasSubstr("above the bound"));
  c.workload.fastAccumulation = true;
  EXPECT_EQ(c.check(result).mismatch, "");
}

TEST(Comparison, SamplesRowsYetFindsAnyThatWasNotWritten) {
  for (bool accumulate : {false, true}) {
    Case c(1000, 16, 32, ElementType::F32, accumulate);
    c.options.maxMultiplyAdds = 0;
    Matrix result = c.multiply();
    Comparison comparison = c.check(result);
    EXPECT_EQ(comparison.mismatch, "");
    ASSERT_THAT(comparison.rows, testing::SizeIs(testing::Lt(20U)));
    EXPECT_EQ(comparison.rows.front(), 0);
    EXPECT_EQ(comparison.rows.back(), 999);

    ASSERT_THAT(comparison.rows, testing::Not(testing::Contains(500)));
    for (int64_t column = 8; column < 16; ++column)
      result.set(500, column, c.arguments[4].get(500, column));
    EXPECT_THAT(c.check(result).mismatch, HasSubstr("[500, 8]"));
  }
}
