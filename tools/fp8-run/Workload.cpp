//===- Workload.cpp - One matmul with its sizes and data ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Workload.h"

#include "Groups.h"
#include "Indexing.h"
#include "Random.h"
#include "Sparsity.h"

#include <algorithm>
#include <limits>

namespace fp8gemm::run {

uint64_t Matrix::getByteSize() const {
  uint64_t size = getElementBytes(type);
  for (int64_t d = 0; d < shape.rank; ++d)
    if (__builtin_mul_overflow(size, shape.sizes[d], &size))
      size = std::numeric_limits<uint64_t>::max();
  return size;
}

int64_t Matrix::getInteger(int64_t index) const {
  auto read = [&](auto value) -> int64_t {
    std::memcpy(&value, &bytes[getOffset(index, 0)], sizeof(value));
    return value;
  };
  return type == ElementType::I64 ? read(int64_t{}) : read(int32_t{});
}

void Matrix::setInteger(int64_t index, int64_t value) {
  std::memcpy(&bytes[getOffset(index, 0)], &value, getElementBytes(type));
}

/// The type of each byte of scales that are not plain.
static ElementType getByteType(const Operand &operand) {
  return operand.scaleLayout == ScaleLayout::Repacked ? ElementType::E4M3
                                                      : ElementType::E8M0;
}

double getScale(const Operand &operand, const Matrix &scales, int64_t group,
                int64_t row, int64_t k) {
  int64_t block = row / operand.blockRows, c = k / operand.blockK;
  if (operand.scaleLayout == ScaleLayout::Plain)
    return scales.get(scales.getRow(group, block), c);
  int64_t r = block * operand.blockRows;
  size_t offset = operand.scaleLayout != ScaleLayout::Swizzled
                      ? scales.getOffset(scales.getRow(group, r), c / 4) + c % 4
                      : scales.getOffset(scales.getRow(group, r / 128),
                                         c / 4 * 512 + r % 32 * 16 +
                                             r % 128 / 32 * 4 + c % 4);
  return decode(getByteType(operand), scales.bytes[offset]);
}

double getGlobalScale(const Operand &operand,
                      const std::vector<Matrix> &arguments, int64_t group,
                      int64_t row) {
  if (!operand.globalScale)
    return 1;
  const Matrix &scales = arguments[*operand.globalScale];
  return scales.get(scales.getRow(group, operand.hasGlobalRows ? row : 0), 0);
}

double getPacked(const Operand &operand, const Matrix &data, int64_t row,
                 int64_t k) {
  if (operand.scaleLayout != ScaleLayout::Repacked)
    return decode(*operand.packed, data.getBits(row, k / 2) >> k % 2 * 4 & 0xf);
  constexpr int64_t kPlaces[4][4] = {
      {6, 7, 8, 15}, {9, 10, 11, 18}, {12, 13, 14, 21}, {3, 4, 0, 1}};
  int64_t word = k / 32 * 4 + k % 8 / 2;
  uint32_t code = 0;
  for (int64_t bit = 0; bit < 4; ++bit) {
    int64_t place = (kPlaces[k % 32 / 8][bit] + k % 2 * 16) % 32;
    code |= (data.getBits(row, word * 4 + place / 8) >> place % 8 & 1) << bit;
  }
  return decode(*operand.packed, code);
}

static std::pair<int64_t, int64_t> getScaleSizes(const Operand &operand,
                                                 int64_t rows, int64_t k) {
  int64_t columns = countBlocks(k, operand.blockK);
  if (operand.scaleLayout == ScaleLayout::Plain)
    return {countBlocks(rows, operand.blockRows), columns};
  if (operand.scaleLayout != ScaleLayout::Swizzled)
    return {rows, countBlocks(columns, 4)};
  return {countBlocks(rows, 128), countBlocks(columns, 4) * 512};
}

void setTightStrides(runtime::Tensor &shape, runtime::Layout layout) {
  bool byColumns = layout == runtime::Layout::Columns && shape.rank >= 2;
  // Unsigned, because a matrix that is too large is refused only later.
  uint64_t stride = 1;
  for (int64_t i = 0; i < shape.rank; ++i) {
    int64_t d = shape.rank - 1 - (byColumns && i < 2 ? 1 - i : i);
    shape.strides[d] = static_cast<int64_t>(stride);
    stride *= std::max<int64_t>(shape.sizes[d], 1);
  }
}

std::vector<Matrix>
declareArguments(const std::vector<runtime::Argument> &arguments) {
  std::vector<Matrix> matrices(arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    matrices[i].type = arguments[i].type;
    runtime::Tensor &shape = matrices[i].shape;
    for (std::optional<int64_t> size : arguments[i].shape)
      shape.sizes[shape.rank++] = size.value_or(0);
    matrices[i].isNumber = arguments[i].isNumber;
  }

  return matrices;
}

static runtime::Tensor makeShape(std::optional<int64_t> groups, int64_t rows,
                                 int64_t columns) {
  return groups ? runtime::Tensor{nullptr, 3, {*groups, rows, columns}, {}}
                : runtime::Tensor{nullptr, 2, {rows, columns}, {}};
}

void sizeOperand(const Operand &operand, std::optional<int64_t> groups,
                 int64_t rows, int64_t k, std::vector<Matrix> &matrices) {
  matrices.at(operand.data).shape =
      makeShape(groups, rows,
                operand.metadata ? countKeptColumns(k)
                : operand.packed ? k / 2
                                 : k);
  if (operand.globalScale)
    matrices.at(*operand.globalScale).shape =
        makeShape(groups, operand.hasGlobalRows ? rows : 1, 1);
  if (operand.metadata)
    matrices.at(*operand.metadata).shape = makeShape(
        groups, countBlocks(rows, kSparseTileRows), countMetadataColumns(k));
  auto [scaleRows, scaleColumns] = getScaleSizes(operand, rows, k);
  if (operand.scale)
    matrices.at(*operand.scale).shape =
        makeShape(groups, scaleRows, scaleColumns);
}

std::vector<Matrix>
layOutArguments(const Workload &workload,
                const std::vector<runtime::Argument> &arguments) {
  std::vector<Matrix> matrices = declareArguments(arguments);
  const Groups &groups = workload.groups;
  auto countIf = [&](bool stack) {
    return stack ? std::optional(groups.count) : std::nullopt;
  };
  auto setSizes = [&](size_t index, bool stack, int64_t rows, int64_t columns) {
    matrices.at(index).shape = makeShape(countIf(stack), rows, columns);
  };
  auto countRows = [&](const std::optional<RowIds> &ids) {
    return ids ? ids->rows : workload.m;
  };
  sizeOperand(workload.a, countIf(groups.stacksA()), countRows(workload.gather),
              workload.k, matrices);
  sizeOperand(workload.b, countIf(groups.stacksB()), workload.getRowsOfB(),
              workload.k, matrices);
  setSizes(workload.result, groups.stacksResult(), countRows(workload.scatter),
           workload.n);
  if (workload.resultScale)
    setSizes(*workload.resultScale, groups.stacksResult(),
             countRows(workload.scatter),
             countBlocks(workload.n, workload.resultBlock));
  for (const std::optional<RowIds> &ids : {workload.gather, workload.scatter})
    if (ids)
      matrices.at(ids->index).shape = {nullptr, 1, {workload.m}, {}};
  for (const Input &input : workload.inputs)
    setSizes(input.index, input.hasGroups, input.hasRows ? workload.m : 1,
             input.hasColumns ? workload.n : 1);
  if (groups.values) {
    int64_t length =
        groups.kind == GroupKind::RowIds ? workload.m : groups.count;
    matrices.at(*groups.values).shape = {nullptr, 1, {length}, {}};
  }

  for (size_t i = 0; i < arguments.size(); ++i)
    setTightStrides(matrices[i].shape, arguments[i].layout);
  return matrices;
}

/// Drawing and encoding each of 10^8 elements would take seconds, so each one
/// is picked from a pool of values from `draw`.
template <typename Draw>
static void fill(Matrix &matrix, Random &random, Draw draw) {
  constexpr size_t kPoolSize = 1 << 16;
  std::vector<uint32_t> pool(kPoolSize);
  for (uint32_t &bits : pool)
    bits = encode(matrix.type, draw());

  size_t elementBytes = getElementBytes(matrix.type);
  uint64_t choices = 0;
  for (size_t i = 0, count = matrix.bytes.size() / elementBytes; i < count;
       ++i) {
    choices = i % 4 == 0 ? random.bits() : choices / kPoolSize;
    for (size_t byte = 0; byte < elementBytes; ++byte)
      matrix.bytes[i * elementBytes + byte] =
          pool[choices % kPoolSize] >> (8 * byte);
  }
}

void fillGaussian(Matrix &matrix, Random &random, double deviation) {
  fill(matrix, random, [&] { return deviation * random.gaussian(); });
}

void fillOperand(const Operand &operand, int64_t k, double size, bool usesRange,
                 Random &random, std::vector<Matrix> &arguments) {
  Matrix &data = arguments[operand.data];
  double deviation = operand.scale ? 1 : size;
  // int8 uses its range, unless nothing would bring the product back to f16's.
  if (data.type == ElementType::I8)
    deviation = operand.scale || usesRange ? 32 : 1;
  if (operand.packed) {
    deviation = 4;
    for (uint8_t &pair : data.bytes)
      pair = random.bits();
  } else {
    fillGaussian(data, random, deviation);
  }
  if (operand.globalScale) {
    fill(arguments[*operand.globalScale], random,
         [&] { return size * (0.5 + random.uniform()); });
    size = 1;
  }
  if (operand.metadata)
    drawPositions(k, random, data, arguments[*operand.metadata]);
  if (!operand.scale)
    return;
  // Within a factor of 2 either way: far enough apart that a wrong one shows,
  // and no f16 overflows.
  Matrix &scale = arguments[*operand.scale];
  // Each byte of a packed word is a scale.
  ElementType stored = scale.type;
  if (operand.scaleLayout != ScaleLayout::Plain)
    scale.type = getByteType(operand);
  fill(scale, random, [&] {
    double exponent = 2 * random.uniform() - 1;
    return size / deviation *
           std::exp2(scale.type == ElementType::E8M0 ? std::round(exponent)
                                                     : exponent);
  });
  scale.type = stored;
}

void fillArguments(const Workload &workload, uint64_t seed,
                   std::vector<Matrix> &arguments) {
  for (Matrix &matrix : arguments)
    matrix.bytes.resize(matrix.getByteSize());

  Random random(seed);
  for (const Input &input : workload.inputs)
    fillGaussian(arguments[input.index], random, 1);
  // An epilogue gets a product of about 1, where activations are not flat.
  double k = std::max(static_cast<double>(workload.k), 1.0);
  double size =
      workload.hasEpilogue() ? std::exp2(-std::round(std::log2(k) / 4)) : 1;
  bool isExact = arguments[workload.result].type == ElementType::I32;
  bool keeps = workload.keepsVariance;
  fillOperand(workload.a, workload.k, keeps ? 1 : size, isExact, random,
              arguments);
  fillOperand(workload.b, workload.k,
              keeps ? std::exp2(-std::round(std::log2(k) / 2)) : size, isExact,
              random, arguments);

  if (workload.groups.values)
    drawGroups(workload, random, arguments[*workload.groups.values]);

  drawIds(workload, random, arguments);
  double deviation = workload.hasEpilogue() ? 1 : std::sqrt(k);
  for (size_t output : workload.getOutputs())
    fill(arguments[output], random, [&] {
      return workload.accumulate ? deviation * random.gaussian()
                                 : std::numeric_limits<double>::quiet_NaN();
    });
}

} // namespace fp8gemm::run
