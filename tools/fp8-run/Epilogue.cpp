//===- Epilogue.cpp - What becomes of a row of the product ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Epilogue.h"

#include <cmath>
#include <limits>

namespace fp8gemm::run {

/// Of the approximate exponential and of a long sum in f32.
static constexpr double kSoftmaxError = 2e-5;
/// Of an addition in f32.
static constexpr double kAdditionError = 0x1p-23;

static double readInput(const Input &input, const Matrix &matrix, int64_t group,
                        int64_t row, int64_t column) {
  return matrix.get(matrix.getRow(group, input.hasRows ? row : 0),
                    input.hasColumns ? column : 0);
}

static void applySoftmax(std::vector<Estimate> &row) {
  double maximum = -std::numeric_limits<double>::infinity();
  for (const Estimate &logit : row)
    maximum = std::fmax(maximum, logit.value);
  double sum = 0, sumError = 0;
  for (Estimate &element : row) {
    double weight = std::exp(element.value - maximum);
    double error =
        std::isinf(element.error)
            ? element.error
            : std::exp(element.value - maximum + element.error) - weight;
    element = {weight, error};
    sum += weight;
    sumError += error;
  }
  // The GPU flushes what is smaller than this.
  constexpr double kSmallest = std::numeric_limits<float>::min();
  for (Estimate &element : row) {
    double share = element.value / sum;
    double error = element.error / sum +
                   share * (sumError / sum + kSoftmaxError) + kSmallest;
    element = {share, std::isinf(sumError) ? sumError : error};
  }
}

std::vector<Estimate> finishRow(const Workload &workload,
                                const std::vector<Matrix> &arguments,
                                int64_t group, int64_t row,
                                std::vector<Estimate> product) {
  std::vector<Estimate> result = std::move(product), values;
  for (int64_t column = 0; workload.region && column < workload.n; ++column) {
    values.assign(1, result[column]);
    if (workload.gated)
      values.push_back(result[workload.n + column]);
    for (const Input &input : workload.inputs)
      values.push_back(
          {readInput(input, arguments[input.index], group, row, column)});
    result[column] = workload.region->evaluate(values);
  }
  result.resize(workload.n);
  if (workload.softmax)
    applySoftmax(result);

  const Matrix &before = arguments[workload.result];
  for (int64_t column = 0; workload.accumulate && column < workload.n;
       ++column) {
    Estimate &sum = result[column];
    sum.value += before.get(before.getRow(group, row), column);
    if (before.type != ElementType::I32)
      sum.error += kAdditionError * std::abs(sum.value);
  }
  return result;
}

} // namespace fp8gemm::run
