//===- Workload.h - One matmul with its sizes and data ----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_TOOLS_FP8_RUN_WORKLOAD_H
#define FP8GEMM_TOOLS_FP8_RUN_WORKLOAD_H

#include "Numbers.h"
#include "fp8gemm/Runtime/LaunchDescription.h"

#include <cstring>
#include <optional>
#include <vector>

namespace fp8gemm::run {

/// A block extent for which one scale covers all the rows, or all of K.
constexpr int64_t kWholeBlock = INT64_MAX;

/// Which of a function's arguments hold A or B.
struct Operand {
  size_t data = 0;
  std::optional<size_t> scale;
  int64_t blockRows = kWholeBlock;
  int64_t blockK = kWholeBlock;
};

/// result[M, N] = a[M, K] * b[N, K]ᵀ, plus the result's old value if it
/// accumulates.
struct Workload {
  int64_t m = 0, n = 0, k = 0;
  Operand a, b;
  size_t result = 0;
  bool accumulate = false;
  bool fastAccumulation = false;

  double getOperations() const {
    return 2 * static_cast<double>(m) * static_cast<double>(n) *
           static_cast<double>(k);
  }
};

/// An argument in the host's memory, with no padding.
struct Matrix {
  ElementType type = ElementType::F32;
  /// Its address is null.
  runtime::Tensor shape = {};
  std::vector<uint8_t> bytes;

  /// What `bytes` holds once the matrix is filled.
  uint64_t getByteSize() const;

  uint32_t getBits(int64_t row, int64_t column) const {
    uint32_t bits = 0;
    std::memcpy(&bits, &bytes[getOffset(row, column)], getElementBytes(type));
    return bits;
  }
  double get(int64_t row, int64_t column) const {
    return decode(type, getBits(row, column));
  }
  void set(int64_t row, int64_t column, double value) {
    uint32_t bits = encode(type, value);
    std::memcpy(&bytes[getOffset(row, column)], &bits, getElementBytes(type));
  }

private:
  size_t getOffset(int64_t row, int64_t column) const {
    return (row * shape.strides[0] + column * shape.strides[1]) *
           getElementBytes(type);
  }
};

/// The arguments of a call, as yet without data. One that the matmul does not
/// use is as small as its type allows.
std::vector<Matrix>
layOutArguments(const Workload &workload,
                const std::vector<runtime::Argument> &arguments);

/// Fills the operands with Gaussian values and the scales with random ones. The
/// result gets NaN or, if it accumulates, values as large as the product's.
void fillArguments(const Workload &workload, uint64_t seed,
                   std::vector<Matrix> &arguments);

} // namespace fp8gemm::run

#endif // FP8GEMM_TOOLS_FP8_RUN_WORKLOAD_H
