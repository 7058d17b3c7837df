//===- OperandTypesTest.cpp - The check of 16-bit operands ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Comparison.h"

#include <gmock/gmock.h>

#include <cmath>

using namespace fp8gemm::run;
using fp8gemm::runtime::Layout;
using testing::HasSubstr;

namespace {

/// Unscaled A times B with 1 x 128 scales, to f32.
struct Case {
  Case(ElementType a, ElementType b, int64_t k, Layout layout = Layout::Rows)
      : workload{64, 64, k, {0, std::nullopt}, {1, 2, 1, 128}, 3} {
    arguments = layOutArguments(workload, {{a, {}, layout},
                                           {b, {}, layout},
                                           {ElementType::F32, {}},
                                           {ElementType::F32, {}}});
    fillArguments(workload, 0, arguments);
  }

  /// Sums as a tensor core may, which truncates to f32 after each 16 of K.
  /// `readB` stands between the scaled weights and the product.
  template <typename Fn>
  Comparison multiplyAndCheck(Fn readB) const {
    std::vector<double> a, b;
    for (int64_t row = 0; row < 64; ++row) {
      for (int64_t k = 0; k < workload.k; ++k) {
        a.push_back(arguments[0].get(row, k));
        b.push_back(
            readB(arguments[1].get(row, k) * arguments[2].get(row, k / 128)));
      }
    }
    Matrix result = arguments[3];
    for (int64_t i = 0; i < 64; ++i) {
      for (int64_t j = 0; j < 64; ++j) {
        double sum = 0;
        for (int64_t k = 0; k < workload.k; ++k) {
          sum += a[i * workload.k + k] * b[j * workload.k + k];
          if (k % 16 == 15)
            sum = truncate(sum);
        }
        result.set(i, j, sum);
      }
    }
    return compare(workload, arguments, {result}, {});
  }
  Comparison multiplyAndCheck() const {
    return multiplyAndCheck([](double value) { return value; });
  }

  static float truncate(double value) {
    auto nearest = static_cast<float>(value);
    return std::abs(nearest) > std::abs(value) ? std::nextafter(nearest, 0.0f)
                                               : nearest;
  }

  Workload workload;
  std::vector<Matrix> arguments;
};

} // namespace

TEST(OperandTypes, AcceptsEveryPairInEitherLayout) {
  for (ElementType a : {ElementType::BF16, ElementType::F16}) {
    for (ElementType b :
         {ElementType::E4M3, ElementType::E5M2, ElementType::I8, a}) {
      for (Layout layout : {Layout::Rows, Layout::Columns}) {
        Comparison comparison = Case(a, b, 150, layout).multiplyAndCheck();
        EXPECT_EQ(comparison.mismatch, "");
        EXPECT_EQ(comparison.bound, 1e-5);
        EXPECT_GT(comparison.error, 0);
      }
    }
  }
}

TEST(OperandTypes, TheBoundGrowsWithTheTruncationsOfALongSum) {
  Comparison comparison =
      Case(ElementType::BF16, ElementType::E4M3, 16384).multiplyAndCheck();
  EXPECT_EQ(comparison.mismatch, "");
  EXPECT_EQ(comparison.bound, 8e-5);
  EXPECT_GT(comparison.error, 2e-5);
}

TEST(OperandTypes, ReportsWeightsThatWereRoundedAfterTheirScale) {
  for (bool fast : {false, true}) {
    Case c(ElementType::F16, ElementType::I8, 256);
    c.workload.fastAccumulation = fast;
    Comparison comparison = c.multiplyAndCheck(
        [](double value) { return roundOrOverflow(ElementType::F16, value); });
    EXPECT_THAT(comparison.mismatch, HasSubstr("are wrong"));
  }
}
