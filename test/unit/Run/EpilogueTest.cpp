//===- EpilogueTest.cpp - Tests of the reference for epilogues ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Comparison.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

using namespace fp8gemm::run;
using testing::HasSubstr;

static Estimate evaluate(const ScalarProgram::Op &op,
                         std::vector<Estimate> values) {
  ScalarProgram program(values.size());
  EXPECT_TRUE(program.append(op)) << op.name;
  program.yield(values.size());
  return program.evaluate(values);
}

static double onIntegers(std::string_view name, double a, double b) {
  return evaluate({name, {0, 1}, ElementType::I32, ElementType::I32},
                  {{a}, {b}})
      .value;
}

TEST(ScalarProgram, IntegersWrapAndHaveSigns) {
  EXPECT_EQ(onIntegers("arith.addi", INT32_MAX, 1), INT32_MIN);
  EXPECT_EQ(onIntegers("arith.divsi", -7, 2), -3);
  EXPECT_EQ(onIntegers("arith.floordivsi", -7, 2), -4);
  EXPECT_EQ(onIntegers("arith.ceildivsi", 7, 2), 4);
  EXPECT_EQ(onIntegers("arith.shrsi", -8, 1), -4);
  EXPECT_EQ(onIntegers("arith.shrui", -8, 28), 15);
  EXPECT_EQ(onIntegers("arith.cmpi slt", -1, 1), -1);
  EXPECT_EQ(onIntegers("arith.cmpi ult", -1, 1), 0);
}

TEST(ScalarProgram, ComparesNaNs) {
  for (auto [name, holds] : {std::pair{"arith.cmpf une", true},
                             {"arith.cmpf one", false},
                             {"arith.cmpf uno", true},
                             {"arith.cmpf ord", false},
                             {"arith.cmpf true", true},
                             {"arith.cmpf false", false}})
    EXPECT_EQ(evaluate({name, {0, 1}}, {{NAN}, {1}}).value != 0, holds) << name;
}

TEST(ScalarProgram, CarriesErrors) {
  EXPECT_NEAR(evaluate({"arith.mulf", {0, 1}}, {{2, 0.1}, {30}}).error, 3,
              1e-3);
  EXPECT_EQ(evaluate({"math.floor", {0}}, {{2.5, 0.1}}).error, 0);
  EXPECT_EQ(evaluate({"math.floor", {0}}, {{2.05, 0.1}}).error, 1);
  EXPECT_EQ(evaluate({"math.log", {0}}, {{0.05, 0.1}}).error, INFINITY);
}

TEST(ScalarProgram, RefusesAnUnknownOp) {
  EXPECT_FALSE(ScalarProgram(2).append({"math.powf", {0, 1}}));
}

namespace {

/// gate * up + a row, of unscaled operands, computed in the plainest way.
struct GatedCase {
  static constexpr int64_t kM = 64, kN = 72, kK = 64, kBlock = 32;

  GatedCase(bool softmax, bool quantized)
      : workload{kM, kN, kK, {0, {}}, {1, {}}, 3} {
    workload.gated = true;
    workload.softmax = softmax;
    workload.inputs = {{2, false, false, true}};
    ScalarProgram &region = workload.region.emplace(3);
    region.append({"math.fma", {0, 1, 2}});
    region.yield(3);
    if (quantized) {
      workload.resultScale = 4;
      workload.resultBlock = kBlock;
    }
    ElementType result = quantized ? ElementType::E4M3 : ElementType::F32;
    arguments = layOutArguments(workload, {{ElementType::E4M3, {}},
                                           {ElementType::E4M3, {}},
                                           {ElementType::BF16, {}},
                                           {result, {}},
                                           {ElementType::F32, {}}});
    fillArguments(workload, 0, arguments);
  }

  std::vector<double> computeRow(int64_t i, double biasFactor,
                                 double extraMass) const {
    std::vector<double> row(kN);
    double sum = extraMass;
    for (int64_t j = 0; j < kN; ++j) {
      double gate = 0, up = 0;
      for (int64_t k = 0; k < kK; ++k) {
        gate += arguments[0].get(i, k) * arguments[1].get(j, k);
        up += arguments[0].get(i, k) * arguments[1].get(kN + j, k);
      }
      row[j] = gate * up + biasFactor * arguments[2].get(0, j);
      sum += std::exp(row[j]);
    }
    for (int64_t j = 0; workload.softmax && j < kN; ++j)
      row[j] = std::exp(row[j]) / sum;
    return row;
  }

  std::vector<Matrix> compute(double biasFactor = 1, double extraMass = 0,
                              double limit = 448) const {
    std::vector<Matrix> outputs = {arguments[3], arguments[4]};
    for (int64_t i = 0; i < kM; ++i) {
      std::vector<double> row = computeRow(i, biasFactor, extraMass);
      for (int64_t first = 0; first < kN; first += kBlock) {
        int64_t end = std::min(first + kBlock, kN);
        double scale = workload.resultScale ? 0 : 1;
        if (workload.resultScale) {
          for (int64_t j = first; j < end; ++j)
            scale = std::max(scale, std::abs(row[j]) / limit);
          outputs[1].set(i, first / kBlock, scale);
        }
        for (int64_t j = first; j < end; ++j)
          outputs[0].set(i, j, row[j] / scale);
      }
    }
    return outputs;
  }

  std::string check(const std::vector<Matrix> &outputs) const {
    return compare(workload, arguments, outputs, {}).mismatch;
  }

  Workload workload;
  std::vector<Matrix> arguments;
};

} // namespace

TEST(Epilogue, ReportsASlightlyWrongBias) {
  GatedCase gated(false, false);
  EXPECT_EQ(gated.check(gated.compute()), "");
  EXPECT_NE(gated.check(gated.compute(0.998)), "");
}

TEST(Epilogue, ReportsAnElementThatWasNotWritten) {
  GatedCase gated(false, false);
  std::vector<Matrix> outputs = gated.compute();
  outputs[0].set(3, 71, NAN);
  EXPECT_THAT(gated.check(outputs), HasSubstr("[3, 71], is nan"));
}

TEST(Epilogue, ReportsASoftmaxThatCountsOneColumnOfPadding) {
  GatedCase softmax(true, false);
  EXPECT_EQ(softmax.check(softmax.compute()), "");
  EXPECT_NE(softmax.check(softmax.compute(1, 1)), "");
}

TEST(Epilogue, ReportsAScaleThatWastesTheRange) {
  GatedCase quantized(false, true);
  EXPECT_EQ(quantized.check(quantized.compute()), "");
  EXPECT_THAT(quantized.check(quantized.compute(1, 0, 400)),
              HasSubstr("has the scale"));
}

TEST(Epilogue, Int32MustBeExact) {
  Workload workload{1, 1, 4096, {0, {}}, {1, {}}, 2};
  std::vector<Matrix> arguments = layOutArguments(
      workload,
      {{ElementType::I8, {}}, {ElementType::I8, {}}, {ElementType::I32, {}}});
  fillArguments(workload, 0, arguments);
  double sum = 0;
  for (int64_t k = 0; k < workload.k; ++k)
    sum += arguments[0].get(0, k) * arguments[1].get(0, k);
  Matrix result = arguments[2];
  for (int error : {0, 1}) {
    result.set(0, 0, sum + error);
    EXPECT_EQ(compare(workload, arguments, {result}, {}).mismatch.empty(),
              error == 0);
  }
}
