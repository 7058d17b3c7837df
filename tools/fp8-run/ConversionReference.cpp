//===- ConversionReference.cpp - What the ops that multiply nothing give --===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion.h"
#include "Groups.h"
#include "Sparsity.h"
#include "fp8gemm/IR/CompressOps.h"
#include "fp8gemm/IR/QuantizeOps.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir::fp8gemm;

namespace fp8gemm::run {

namespace {

/// The sizes of a matrix or of a stack.
struct Stack {
  explicit Stack(const Matrix &matrix)
      : count(matrix.shape.rank == 3 ? matrix.shape.sizes[0] : 1),
        rows(matrix.shape.sizes[matrix.shape.rank - 2]),
        columns(matrix.countColumns()) {}

  int64_t count, rows, columns;
};

/// Compares the results of one op, and remembers the first that is wrong.
class Checker {
public:
  Checker(const Conversion &conversion, const std::vector<Matrix> &arguments,
          const std::vector<Matrix> &outputs)
      : conversion(conversion), arguments(arguments), outputs(outputs) {}

  void check(QuantizeOp op);
  void check(PackScalesOp op);
  void check(CompressOp op);
  void check(MapOp op);

  std::string mismatch;

private:
  void expect(llvm::StringRef what, int64_t row, int64_t column, double actual,
              double expected, double error = 0);
  std::vector<int64_t> checkGroups(QuantizeOp op);
  void checkPacked(QuantizeOp op);
  float readSource(QuantizeOp op, int64_t group, int64_t row, int64_t k) const;
  const Matrix &get(mlir::Value value) const {
    return arguments[getIndex(value)];
  }

  const Conversion &conversion;
  const std::vector<Matrix> &arguments, &outputs;
};

} // namespace

void Checker::expect(llvm::StringRef what, int64_t row, int64_t column,
                     double actual, double expected, double error) {
  bool isRight = actual == expected || std::isinf(error) ||
                 std::abs(actual - expected) <= error ||
                 (std::isnan(actual) && std::isnan(expected));
  if (!isRight && mismatch.empty())
    mismatch = llvm::formatv("{0} at [{1}, {2}] is {3:e} instead of {4:e}",
                             what, row, column, actual, expected);
}

/// The scale of one element. A packed one is stored again for each row.
static double getOwnScale(Operand operand, const Matrix &scales, int64_t group,
                          int64_t row, int64_t k) {
  if (operand.scaleLayout != ScaleLayout::Plain)
    operand.blockRows = 1;
  return getScale(operand, scales, group, row, k);
}

/// For each column of the data, the source's row that it holds, or -1.
std::vector<int64_t> Checker::checkGroups(QuantizeOp op) {
  std::vector<int64_t> rows;
  const Matrix &values = get(op.getGroups());
  for (int64_t group = 0, next = 0; group < values.countRows(); ++group) {
    int64_t count = values.getInteger(group) -
                    (op.getGrouping() == Grouping::Ends ? next : 0);
    int64_t padded = countBlocks(count, kGroupAlignment) * kGroupAlignment;
    expect("the padded count", group, 0,
           static_cast<double>(outputs[2].getInteger(group)),
           static_cast<double>(padded));
    for (int64_t i = 0; i < padded; ++i)
      rows.push_back(i < count ? next++ : -1);
  }
  rows.resize(outputs[0].countColumns(), -1);
  return rows;
}

float Checker::readSource(QuantizeOp op, int64_t group, int64_t row,
                          int64_t k) const {
  if (op.getTranspose())
    std::swap(row, k);
  mlir::Value value = op.getSources()[op.stacksSources() ? group : 0];
  double x = get(value).get(get(value).getRow(group, row), k);
  if (std::optional<Scales> scales = op.getSourceScales())
    x *= getScale(readScaled(value, *scales), get(scales->tensor), group, row,
                  k);
  return static_cast<float>(x);
}

static float findAmax(llvm::ArrayRef<float> block) {
  float amax = 0;
  for (float x : block) {
    if (!std::isfinite(x))
      return NAN;
    amax = std::max(amax, std::abs(x));
  }
  return amax;
}

static float findScale(float amax, double limit, bool isPowerOfTwo) {
  float scale = std::max(amax * (1 / static_cast<float>(limit)), 0x1p-126F);
  return isPowerOfTwo ? static_cast<float>(
                            std::exp2(std::ceil(std::log2(double{scale}))))
                      : scale;
}

void Checker::checkPacked(QuantizeOp op) {
  Operand result = readOperand(op.getResultOperand());
  const Matrix &data = outputs[0], &scales = outputs[1];
  Stack stack(data);
  int64_t sizeK = 2 * stack.columns;
  double limit = getLargest(*result.packed);
  auto unit = 1 / static_cast<float>(limit);
  std::vector<float> values(stack.rows * sizeK);
  for (int64_t group = 0; group < stack.count; ++group) {
    for (auto [i, value] : llvm::enumerate(values))
      value = readSource(op, group, i / sizeK, i % sizeK);
    float whole = findAmax(values);
    for (int64_t row = 0; row < stack.rows; ++row) {
      auto own = llvm::ArrayRef(values).slice(row * sizeK, sizeK);
      int64_t number = data.getRow(group, row);
      float global = 1;
      if (result.globalScale) {
        global =
            findScale((result.hasGlobalRows ? findAmax(own) : whole) * unit,
                      getLargest(scales.type), /*isPowerOfTwo=*/false);
        expect("the global scale", number, 0,
               outputs[2].get(result.hasGlobalRows ? number : group, 0),
               global);
      }
      for (int64_t left = 0; left < sizeK; left += result.blockK) {
        float amax = findAmax(own.slice(left, result.blockK));
        float exact =
            result.globalScale
                ? amax * unit * (1 / global)
                : findScale(amax, limit, scales.type == ElementType::E8M0);
        auto scale =
            static_cast<float>(decode(scales.type, encode(scales.type, exact)));
        expect("the scale", number, left,
               scales.get(number, left / result.blockK), scale);
        for (int64_t k = left; k < left + result.blockK; ++k)
          expect("the data", number, k, getPacked(result, data, number, k),
                 decode(*result.packed,
                        encode(*result.packed,
                               own[k] * (1 / global) * (1 / scale))));
      }
    }
  }
}

void Checker::check(QuantizeOp op) {
  if (op.getElement())
    return checkPacked(op);
  const Matrix &data = outputs[0];
  Stack stack(data);
  Operand result = readScaled(op.getData(), op.getResultScales());
  std::vector<int64_t> sources =
      op.getGroups() ? checkGroups(op) : std::vector<int64_t>();
  std::vector<float> block;
  auto checkBlock = [&](int64_t group, int64_t top, int64_t left) {
    int64_t height = std::min(result.blockRows, stack.rows - top),
            width = std::min(result.blockK, stack.columns - left);
    block.clear();
    for (int64_t i = 0; i < height * width; ++i) {
      int64_t k = op.getGroups() ? sources[left + i % width] : left + i % width;
      block.push_back(k < 0 ? 0 : readSource(op, group, top + i / width, k));
    }
    float scale = findScale(findAmax(block), getLargest(data.type),
                            op.getResultScales().arePowersOfTwo());
    for (int64_t i = 0; i < height * width; ++i) {
      int64_t row = top + i / width, k = left + i % width;
      if (k == left)
        expect("the scale", data.getRow(group, row), k,
               getOwnScale(result, outputs[1], group, row, k), scale);
      double exact = saturate(data.type, block[i] * (1 / scale));
      expect("the data", data.getRow(group, row), k,
             data.get(data.getRow(group, row), k),
             decode(data.type, encode(data.type, exact)));
    }
  };
  for (int64_t group = 0; group < stack.count; ++group)
    for (int64_t top = 0; top < stack.rows;
         top += std::min(result.blockRows, stack.rows))
      for (int64_t left = 0; left < stack.columns;
           left += std::min(result.blockK, stack.columns))
        checkBlock(group, top, left);
}

void Checker::check(PackScalesOp op) {
  Stack stack(get(op.getData()));
  Operand source = readScaled(op.getData(), op.getSourceScales()),
          result = readScaled(op.getData(), op.getResultScales());
  for (int64_t i = 0; i < stack.count * stack.rows; ++i) {
    int64_t group = i / stack.rows, row = i % stack.rows;
    for (int64_t k = 0; k < stack.columns;
         k += std::min(result.blockK, stack.columns)) {
      double scale = getScale(source, get(op.getScale()), group, row, k);
      int exponent = 0;
      if (op.getResultScales().arePowersOfTwo() &&
          (std::frexp(scale, &exponent) != 0.5 || scale < 0x1p-127))
        scale = NAN;
      expect("the scale", i, k, getOwnScale(result, outputs[0], group, row, k),
             scale);
    }
  }
}

void Checker::check(CompressOp op) {
  const Matrix &source = get(op.getSource());
  Stack stack(source);
  for (int64_t i = 0; i < stack.count * stack.rows; ++i) {
    auto getMagnitude = [&](int64_t k) {
      double x = k < stack.columns ? source.get(i, k) : 0;
      return std::pair(std::isnan(x), std::isnan(x) ? 0 : std::abs(x));
    };
    int64_t violation = -1;
    for (int64_t k = 0; k < stack.columns; ++k) {
      int64_t first = k - k % 4, larger = 0;
      for (int64_t other = first; other < first + 4; ++other)
        larger += other < k ? getMagnitude(other) >= getMagnitude(k)
                            : getMagnitude(other) > getMagnitude(k);
      if (larger >= 2 && source.get(i, k) != 0 && violation < 0)
        violation = first;
      uint8_t kept = getDenseByte(outputs[0], outputs[1], i / stack.rows,
                                  i % stack.rows, k);
      expect("the element", i, k, decode(source.type, kept),
             larger < 2 ? source.get(i, k) : 0);
    }
    if (op.getViolations())
      expect("the violation", i, 0, outputs[2].get(i, 0),
             static_cast<double>(violation));
  }
}

void Checker::check(MapOp op) {
  const Matrix &result = outputs[0];
  Stack stack(result);
  std::vector<Estimate> values;
  for (int64_t i = 0; conversion.function && i < stack.count * stack.rows;
       ++i) {
    for (int64_t column = 0; column < stack.columns; ++column) {
      values.clear();
      for (mlir::Value value : op.getInputs()) {
        const Matrix &input = get(value);
        Stack own(input);
        values.push_back(
            {input.get(input.getRow(i / stack.rows % own.count, i % own.rows),
                       column % own.columns)});
      }
      auto [exact, error] = conversion.function->evaluate(values);
      exact = saturate(result.type, exact);
      double actual = result.get(i, column);
      if (std::isinf(actual) &&
          (actual > 0 ? exact : -exact) + error > getLargest(result.type))
        continue;
      expect("the element", i, column, actual, exact,
             std::isfinite(exact)
                 ? error + getHalfUlp(result.type, std::abs(exact) + error)
                 : error);
    }
  }
}

Comparison compare(const Conversion &conversion,
                   const std::vector<Matrix> &arguments,
                   const std::vector<Matrix> &outputs,
                   const ComparisonOptions &) {
  Checker checker(conversion, arguments, outputs);
  llvm::TypeSwitch<mlir::Operation *>(conversion.op)
      .Case<QuantizeOp, PackScalesOp, CompressOp, MapOp>(
          [&](auto op) { checker.check(op); });
  Comparison comparison;
  comparison.mismatch = checker.mismatch;
  return comparison;
}

} // namespace fp8gemm::run
