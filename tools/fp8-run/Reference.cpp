//===- Reference.cpp - The result in float64 ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Reference.h"

#include "Epilogue.h"
#include "Sparsity.h"

#include <algorithm>
#include <atomic>
#include <thread>

namespace fp8gemm::run {

/// The sides of the pieces that a thread works on, which stay in its cache.
static constexpr int64_t kPiece = 64;
/// How far one sum may stray, as a multiple of what the contract allows for the
/// root mean square of all. Rounding errors have light tails.
static constexpr double kOutlierFactor = 16;

/// The value of each encoding of an operand's type. Only one thread may call
/// it.
static const std::vector<double> &getValues(ElementType type) {
  // Each group would otherwise decode 65536 values again.
  static std::map<ElementType, std::vector<double>> tables;
  std::vector<double> &values = tables[type];
  while (values.size() < size_t{1} << 8 * getElementBytes(type))
    values.push_back(decode(type, values.size()));
  return values;
}

namespace {

struct Sum {
  double value = 0;
  /// Errors in a sum grow with the root of this, even where the terms cancel.
  double squaredTerms = 0;
};

/// The values of one group of an operand, with its scales applied.
class Dequantizer {
public:
  Dequantizer(const Operand &operand, const std::vector<Matrix> &arguments,
              int64_t group)
      : operand(operand), group(group), data(arguments[operand.data]),
        metadata(operand.metadata ? &arguments[*operand.metadata] : nullptr),
        scale(operand.scale ? &arguments[*operand.scale] : nullptr),
        values(getValues(data.type)), arguments(arguments) {}

  /// Writes `count` values from (row, firstK) to every `step`th place of `out`.
  void read(int64_t row, int64_t firstK, int64_t count, double *out,
            int64_t step) const {
    const uint8_t *bytes =
        &data.bytes[data.getOffset(data.getRow(group, row), 0)];
    int64_t size = getElementBytes(data.type);
    int64_t stride = data.getColumnStride() * size;
    auto getBits = [&](int64_t k) -> uint32_t {
      if (metadata)
        return getDenseByte(data, *metadata, group, row, k);
      const uint8_t *element = bytes + k * stride;
      return size == 1 ? element[0] : element[0] | element[1] << 8;
    };
    for (int64_t k = firstK, end = firstK + count; k < end;) {
      double factor = scale ? getScale(operand, *scale, group, row, k) : 1;
      factor *= getGlobalScale(operand, arguments, group, row);
      int64_t blockEnd =
          k + std::min(end - k, operand.blockK - k % operand.blockK);
      for (; k < blockEnd; ++k, out += step)
        *out = factor * (operand.packed ? getPacked(operand, data,
                                                    data.getRow(group, row), k)
                                        : values[getBits(k)]);
    }
  }

private:
  const Operand &operand;
  int64_t group;
  const Matrix &data;
  const Matrix *metadata;
  const Matrix *scale;
  const std::vector<double> &values;
  const std::vector<Matrix> &arguments;
};

} // namespace

void readRow(const Operand &operand, const std::vector<Matrix> &arguments,
             int64_t group, int64_t row, std::vector<double> &values) {
  Dequantizer(operand, arguments, group)
      .read(row, 0, static_cast<int64_t>(values.size()), values.data(), 1);
}

template <typename Task>
static void runInParallel(int64_t numTasks, const Task &task) {
  std::atomic<int64_t> next = 0;
  auto work = [&] {
    for (int64_t index = next++; index < numTasks; index = next++)
      task(index);
  };
  std::vector<std::thread> helpers;
  for (int64_t i = 1;
       i < std::min<int64_t>(std::thread::hardware_concurrency(), numTasks);
       ++i)
    helpers.emplace_back(work);
  work();
  for (std::thread &helper : helpers)
    helper.join();
}

static int64_t countPieces(int64_t extent) {
  return (extent + kPiece - 1) / kPiece;
}

static std::vector<Sum> multiply(const Workload &workload,
                                 const std::vector<Matrix> &arguments,
                                 const Segment &segment,
                                 const std::vector<int64_t> &rows) {
  auto numRows = static_cast<int64_t>(rows.size());
  int64_t n = workload.getRowsOfB();
  std::vector<Sum> product(numRows * n);
  Dequantizer a(workload.a, arguments, segment.group);
  Dequantizer b(workload.b, arguments, segment.group);
  runInParallel(countPieces(numRows) * countPieces(n), [&](int64_t piece) {
    int64_t firstRow = piece / countPieces(n) * kPiece;
    int64_t firstColumn = piece % countPieces(n) * kPiece;
    int64_t endRow = std::min(firstRow + kPiece, numRows);
    int64_t width = std::min(kPiece, n - firstColumn);
    double aValues[kPiece], bValues[kPiece][kPiece];
    for (int64_t firstK = segment.firstK; firstK < segment.endK;
         firstK += kPiece) {
      int64_t sizeK = std::min(kPiece, segment.endK - firstK);
      for (int64_t j = 0; j < width; ++j)
        b.read(firstColumn + j, firstK, sizeK, &bValues[0][0] + j, kPiece);
      for (int64_t i = firstRow; i < endRow; ++i) {
        a.read(rows[i], firstK, sizeK, aValues, 1);
        Sum *sums = &product[i * n + firstColumn];
        for (int64_t k = 0; k < sizeK; ++k) {
          for (int64_t j = 0; j < width; ++j) {
            double term = aValues[k] * bValues[k][j];
            sums[j].value += term;
            sums[j].squaredTerms += term * term;
          }
        }
      }
    }
  });
  return product;
}

double getAccumulationBound(const Workload &workload,
                            const std::vector<Matrix> &arguments) {
  ElementType type = arguments[workload.a.data].type;
  auto k = static_cast<double>(workload.k);
  // Each of these weights is rounded once, with its scale, to bf16. The error
  // of rounding a bf16 result is as large, and independent of that.
  if (type == ElementType::BF16 && workload.b.packed == Packed::Int4 &&
      arguments[*workload.b.scale].type == type)
    return 2e-3 * (arguments[workload.result].type == type ? std::sqrt(2) : 1);
  // Only the scaling of int8's sums is rounded.
  if (type == ElementType::I8 && !workload.a.packed)
    return arguments[workload.result].type == ElementType::I32 ? 0 : 1e-5;
  // A 16-bit MMA keeps all of f32, whether or not accumulation is fast. But it
  // may truncate the sum once for each 16 of K, so its errors grow linearly.
  if (getElementBytes(type) == 2)
    return 1e-5 * std::max(1.0, k / 2048);
  if (!workload.fastAccumulation)
    return 2e-4;
  // The contract stops at this K. Truncation errors grow at most linearly.
  return 4e-3 * std::max(1.0, k / 16384);
}

std::vector<Expected> computeReference(const Workload &workload,
                                       const std::vector<Matrix> &arguments,
                                       const Segment &segment,
                                       const std::vector<int64_t> &rows) {
  std::vector<Sum> sums = multiply(workload, arguments, segment, rows);
  std::vector<Expected> reference(rows.size() * workload.n);
  double bound = getAccumulationBound(workload, arguments);
  runInParallel(static_cast<int64_t>(rows.size()), [&](int64_t i) {
    auto finishWith = [&](double relativeError) {
      std::vector<Estimate> product(workload.getRowsOfB());
      const Sum *sum = &sums[i * product.size()];
      for (Estimate &element : product) {
        double size =
            std::max(std::abs(sum->value), std::sqrt(sum->squaredTerms));
        element = {sum++->value, relativeError * size};
      }
      return finishRow(workload, arguments, segment.group, rows[i],
                       std::move(product));
    };
    std::vector<Estimate> typical = finishWith(bound);
    std::vector<Estimate> worst = finishWith(kOutlierFactor * bound);
    for (int64_t j = 0; j < workload.n; ++j)
      reference[i * workload.n + j] = {
          typical[j].value, typical[j].error,
          std::max(typical[j].error, worst[j].error)};
  });
  return reference;
}

} // namespace fp8gemm::run
