//===- Workload.h - One matmul with its sizes and data ----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_TOOLS_FP8_RUN_WORKLOAD_H
#define FP8GEMM_TOOLS_FP8_RUN_WORKLOAD_H

#include "Random.h"
#include "ScalarProgram.h"
#include "fp8gemm/Runtime/LaunchDescription.h"

#include <cstring>
#include <optional>
#include <vector>

namespace fp8gemm::run {

/// A block extent for which one scale covers all the rows, or all of K.
constexpr int64_t kWholeBlock = INT64_MAX;

inline int64_t countBlocks(int64_t extent, int64_t block) {
  return block == kWholeBlock ? 1 : (extent + block - 1) / block;
}

/// As `fp8gemm.pack_scales` and `fp8gemm.matmul` define them.
enum class ScaleLayout : uint8_t { Plain, Packed, Swizzled, Repacked };

/// Which of a function's arguments hold A or B.
struct Operand {
  size_t data = 0;
  std::optional<size_t> scale;
  int64_t blockRows = kWholeBlock;
  int64_t blockK = kWholeBlock;
  /// Of a sparse operand.
  std::optional<size_t> metadata = std::nullopt;
  ScaleLayout scaleLayout = ScaleLayout::Plain;
  /// Of an operand of 4 bits.
  std::optional<Packed> packed = std::nullopt;
  std::optional<size_t> globalScale = std::nullopt;
  bool hasGlobalRows = false;
};

/// As `fp8gemm.matmul` defines them. A batch is masked, and has no values.
enum class GroupKind : uint8_t { None, Counts, Ends, RowIds, Masked, AlongK };

struct Groups {
  GroupKind kind = GroupKind::None;
  int64_t count = 1;
  /// Which argument holds the values.
  std::optional<size_t> values;
  std::optional<int64_t> expectedRows;

  // Whether a tensor has a matrix for each group.
  bool stacksA() const { return kind == GroupKind::Masked; }
  bool stacksB() const {
    return kind != GroupKind::None && kind != GroupKind::AlongK;
  }
  bool stacksResult() const { return stacksA() || kind == GroupKind::AlongK; }
};

/// An argument that the region reads, broadcast along each axis that it lacks.
struct Input {
  size_t index = 0;
  bool hasGroups = false, hasRows = false, hasColumns = false;
};

/// The argument that names M rows of a matrix, and the rows that the matrix
/// has.
struct RowIds {
  size_t index = 0;
  int64_t rows = 0;
};

/// result[M, N] = a[M, K] * b[N, K]ᵀ for each group, through the region and the
/// softmax, plus the result's old value if it accumulates.
struct Workload {
  int64_t m = 0, n = 0, k = 0;
  Operand a, b;
  size_t result = 0;
  bool accumulate = false;
  bool zeroPadding = false;
  bool fastAccumulation = false;
  Groups groups = {};
  std::vector<Input> inputs = {};
  std::optional<ScalarProgram> region = std::nullopt;
  bool gated = false;
  bool softmax = false;
  /// Of a quantized result: its scale's argument, and the columns of a block.
  std::optional<size_t> resultScale = std::nullopt;
  int64_t resultBlock = kWholeBlock;
  std::optional<RowIds> gather = std::nullopt, scatter = std::nullopt;
  /// Whether B is filled so that the product is about as large as A.
  bool keepsVariance = false;

  int64_t getRowsOfB() const { return gated ? 2 * n : n; }
  bool hasEpilogue() const { return region || softmax; }
  /// The arguments that a call writes.
  std::vector<size_t> getOutputs() const {
    return resultScale ? std::vector{result, *resultScale}
                       : std::vector{result};
  }

  /// The most that any values of the groups can ask for.
  double getMaxOperations() const {
    return 2 * static_cast<double>(m) * static_cast<double>(getRowsOfB()) *
           static_cast<double>(k) *
           static_cast<double>(groups.stacksA() ? groups.count : 1);
  }
};

/// An argument in the host's memory, with no padding. The rows of a stack of
/// matrices are numbered through, and a vector has only integers.
struct Matrix {
  ElementType type = ElementType::F32;
  /// Its address is null.
  runtime::Tensor shape = {};
  std::vector<uint8_t> bytes;
  /// The reference reads a number as a matrix of one element.
  bool isNumber = false;

  runtime::Tensor getArgument() const {
    return isNumber ? runtime::Tensor{} : shape;
  }

  /// What `bytes` holds once the matrix is filled.
  uint64_t getByteSize() const;

  int64_t countRows() const {
    return shape.sizes[0] * (shape.rank == 3 ? shape.sizes[1] : 1);
  }
  int64_t countColumns() const { return shape.sizes[shape.rank - 1]; }
  /// The number of a group's row. All groups share a matrix that is no stack.
  int64_t getRow(int64_t group, int64_t row) const {
    return shape.rank == 3 ? group * shape.sizes[1] + row : row;
  }
  int64_t getColumnStride() const { return shape.strides[shape.rank - 1]; }
  size_t getOffset(int64_t row, int64_t column) const {
    int64_t start = shape.rank == 3
                        ? row / shape.sizes[1] * shape.strides[0] +
                              row % shape.sizes[1] * shape.strides[1]
                        : row * shape.strides[0];
    return (start + column * getColumnStride()) * getElementBytes(type);
  }

  int64_t getInteger(int64_t index) const;
  void setInteger(int64_t index, int64_t value);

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
};

/// The scale of an operand's element `[row, k]`.
double getScale(const Operand &operand, const Matrix &scales, int64_t group,
                int64_t row, int64_t k);

/// The global scale of an operand's row; 1 if there is none.
double getGlobalScale(const Operand &operand,
                      const std::vector<Matrix> &arguments, int64_t group,
                      int64_t row);
/// The element `[row, k]` of a matrix of 4 bits, whose rows are numbered
/// through.
double getPacked(const Operand &operand, const Matrix &data, int64_t row,
                 int64_t k);

/// A matrix for each argument, as small as its type allows.
std::vector<Matrix>
declareArguments(const std::vector<runtime::Argument> &arguments);
/// Gives an operand and its scales their sizes. It is a stack if it has
/// `groups`.
void sizeOperand(const Operand &operand, std::optional<int64_t> groups,
                 int64_t rows, int64_t k, std::vector<Matrix> &matrices);
void setTightStrides(runtime::Tensor &shape, runtime::Layout layout);

void fillGaussian(Matrix &matrix, Random &random, double deviation);
/// With its scales applied, the operand's values have about this `size`.
void fillOperand(const Operand &operand, int64_t k, double size, bool usesRange,
                 Random &random, std::vector<Matrix> &arguments);

/// The arguments of a call, as yet without data. One that the matmul does not
/// use is as small as its type allows.
std::vector<Matrix>
layOutArguments(const Workload &workload,
                const std::vector<runtime::Argument> &arguments);

/// Fills the operands and the inputs with Gaussian values, and the scales, the
/// sparse positions and the groups with random ones. The result gets NaN or, if
/// it accumulates, values as large as the product's.
void fillArguments(const Workload &workload, uint64_t seed,
                   std::vector<Matrix> &arguments);

} // namespace fp8gemm::run

#endif // FP8GEMM_TOOLS_FP8_RUN_WORKLOAD_H
