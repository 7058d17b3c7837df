//===- Layer.cpp - A layer of experts, its data and its reference ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Layer.h"
#include "Reference.h"

#include <algorithm>
#include <numeric>

namespace fp8gemm::run {

/// The contract's bound for a layer that quantizes its activations.
static constexpr double kLayerBound = 0.05;
static constexpr size_t kActivationBlock = 128;

std::vector<Matrix>
layOutArguments(const Layer &layer,
                const std::vector<runtime::Argument> &arguments) {
  std::vector<Matrix> matrices = declareArguments(arguments);
  sizeOperand(layer.x, std::nullopt, layer.m, layer.hidden, matrices);
  sizeOperand(layer.gateUp, layer.experts, 2 * layer.width, layer.hidden,
              matrices);
  sizeOperand(layer.down, layer.experts, layer.hidden, layer.width, matrices);
  auto setSizes = [&](std::optional<size_t> index, int64_t rows,
                      int64_t columns) {
    if (index)
      matrices.at(*index).shape = {nullptr, 2, {rows, columns}, {}};
  };
  setSizes(layer.ids, layer.m, layer.topK);
  setSizes(layer.weights, layer.m, layer.topK);
  setSizes(layer.gateUpBias, layer.experts, 2 * layer.width);
  setSizes(layer.downBias, layer.experts, layer.hidden);
  setSizes(layer.result, layer.m, layer.hidden);
  for (size_t number : layer.numbers)
    setSizes(number, 1, 1);
  if (layer.map)
    matrices.at(*layer.map).shape = {nullptr, 1, {layer.mapSize}, {}};
  for (Matrix &matrix : matrices)
    setTightStrides(matrix.shape, runtime::Layout::Rows);
  return matrices;
}

/// The same memory as a vector, in which integers can be reached.
static Matrix flatten(Matrix matrix) {
  matrix.shape = {
      nullptr, 1, {matrix.shape.sizes[0] * matrix.shape.strides[0]}, {1}};
  return matrix;
}

static void drawIndices(Matrix &matrix, int64_t count, Random &random) {
  Matrix vector = flatten(matrix);
  for (int64_t i = 0; i < vector.shape.sizes[0]; ++i) {
    auto index = static_cast<int64_t>(random.bits() % count);
    bool namesNone = random.bits() % 16 == 0;
    vector.setInteger(i, !namesNone ? index : index % 2 == 0 ? -1 : count);
  }
  matrix.bytes = vector.bytes;
}

void fillArguments(const Layer &layer, uint64_t seed,
                   std::vector<Matrix> &arguments) {
  // All ones is NaN in the result.
  for (Matrix &matrix : arguments)
    matrix.bytes.assign(matrix.getByteSize(), 0xff);
  Random random(seed);
  // Each product is about 1, where activations are not flat.
  auto fill = [&](const Operand &operand, int64_t k, double size) {
    fillOperand(operand, k, std::exp2(std::round(std::log2(size))),
                /*usesRange=*/false, random, arguments);
  };
  fill(layer.x, layer.hidden, 1);
  fill(layer.gateUp, layer.hidden, 1 / std::sqrt(layer.hidden));
  fill(layer.down, layer.width, 1 / std::sqrt(layer.width));
  std::vector<std::optional<size_t>> others = {layer.weights, layer.gateUpBias,
                                               layer.downBias};
  others.insert(others.end(), layer.numbers.begin(), layer.numbers.end());
  for (std::optional<size_t> index : others)
    if (index)
      fillGaussian(arguments[*index], random, 1);
  drawIndices(arguments[layer.ids], layer.map ? layer.mapSize : layer.experts,
              random);
  if (layer.map)
    drawIndices(arguments[*layer.map], layer.experts, random);
}

namespace {
using Row = std::vector<double>;

/// A token's values without quantizing, and with it.
struct Rows {
  Row exact, quantized;
};

class LayerReference {
public:
  LayerReference(const Layer &layer, const std::vector<Matrix> &arguments)
      : layer(layer), arguments(arguments), ids(flatten(arguments[layer.ids])) {
  }

  Rows compute(int64_t token) const;

private:
  int64_t findExpert(int64_t slot) const;
  Rows multiply(Rows x, const Operand &weights, std::optional<size_t> bias,
                int64_t expert, int64_t size) const;
  Row activate(const Row &products) const;

  const Layer &layer;
  const std::vector<Matrix> &arguments;
  Matrix ids;
};
} // namespace

static void roundToE4M3(Row &row) {
  for (size_t first = 0; first < row.size(); first += kActivationBlock) {
    size_t end = std::min(first + kActivationBlock, row.size());
    double scale = std::numeric_limits<float>::min();
    for (size_t i = first; i < end; ++i)
      scale = std::max(scale, std::abs(row[i]) / getLargest(ElementType::E4M3));
    for (size_t i = first; i < end; ++i)
      row[i] = scale * decode(ElementType::E4M3,
                              encode(ElementType::E4M3, row[i] / scale));
  }
}

/// Gives -1 for a slot that has none.
int64_t LayerReference::findExpert(int64_t slot) const {
  int64_t id = ids.getInteger(slot);
  if (layer.map)
    id = id >= 0 && id < layer.mapSize ? arguments[*layer.map].getInteger(id)
                                       : -1;
  return id >= 0 && id < layer.experts ? id : -1;
}

Rows LayerReference::multiply(Rows x, const Operand &weights,
                              std::optional<size_t> bias, int64_t expert,
                              int64_t size) const {
  roundToE4M3(x.quantized);
  Rows product;
  Row values(x.exact.size());
  for (int64_t row = 0; row < size; ++row) {
    readRow(weights, arguments, expert, row, values);
    double offset = bias ? arguments[*bias].get(expert, row) : 0;
    auto dot = [&](const Row &other) {
      return std::inner_product(values.begin(), values.end(), other.begin(),
                                offset);
    };
    product.exact.push_back(dot(x.exact));
    product.quantized.push_back(dot(x.quantized));
  }
  return product;
}

Row LayerReference::activate(const Row &products) const {
  Row result;
  for (int64_t i = 0; i < layer.width; ++i) {
    std::vector<Estimate> values = {{products[i]}, {products[layer.width + i]}};
    for (size_t number : layer.numbers)
      values.push_back({arguments[number].get(0, 0)});
    result.push_back(layer.activation.evaluate(values).value);
  }
  return result;
}

Rows LayerReference::compute(int64_t token) const {
  Row x(layer.hidden);
  Rows sum{x, x};
  readRow(layer.x, arguments, 0, token, x);
  for (int64_t slot = 0; slot < layer.topK; ++slot) {
    int64_t expert = findExpert(token * layer.topK + slot);
    if (expert < 0)
      continue;
    Rows y = multiply({x, x}, layer.gateUp, layer.gateUpBias, expert,
                      2 * layer.width);
    y = multiply({activate(y.exact), activate(y.quantized)}, layer.down,
                 layer.downBias, expert, layer.hidden);
    double weight = arguments[layer.weights].get(token, slot);
    for (int64_t i = 0; i < layer.hidden; ++i) {
      sum.exact[i] += weight * y.exact[i];
      sum.quantized[i] += weight * y.quantized[i];
    }
  }
  return sum;
}

Comparison compare(const Layer &layer, const std::vector<Matrix> &arguments,
                   const std::vector<Matrix> &outputs,
                   const ComparisonOptions &options) {
  Comparison comparison;
  int64_t tokenCost = 3 * layer.topK * layer.hidden * layer.width;
  int64_t count = std::min(
      std::max<int64_t>(options.maxMultiplyAdds / 2 / tokenCost, 2), layer.m);
  comparison.sampled = count < layer.m;
  LayerReference reference(layer, arguments);
  // The squares of the result, of its error and of what quantizing costs.
  double norm = 0, error = 0, quantizing = 0;
  for (int64_t i = 0; i < count; ++i) {
    int64_t token = i * (layer.m - 1) / std::max<int64_t>(count - 1, 1);
    comparison.rows.push_back(token);
    auto [exact, quantized] = reference.compute(token);
    double ownNorm = 0, ownError = 0, ownQuantizing = 0;
    for (int64_t column = 0; column < layer.hidden; ++column) {
      ownNorm += std::pow(exact[column], 2);
      ownError += std::pow(outputs[0].get(token, column) - exact[column], 2);
      ownQuantizing += std::pow(quantized[column] - exact[column], 2);
    }
    // One token may have three times the error that all of them may have.
    if (!(ownError <=
          9 * std::max(ownQuantizing, std::pow(kLayerBound, 2) * ownNorm))) {
      comparison.mismatch = "token " + std::to_string(token) +
                            " has a relative error of " +
                            std::to_string(std::sqrt(ownError / ownNorm));
      return comparison;
    }
    norm += ownNorm;
    error += ownError;
    quantizing += ownQuantizing;
  }
  if (norm == 0)
    return comparison;
  comparison.error = std::sqrt(error / norm);
  if (count * std::min(layer.hidden, layer.width) < kMinOutputsForNorm)
    return comparison;
  // Another activation may magnify the errors more than SwiGLU does.
  comparison.bound = std::max(kLayerBound, 1.1 * std::sqrt(quantizing / norm));
  if (comparison.error > *comparison.bound)
    comparison.mismatch =
        "the relative error is " + std::to_string(comparison.error) +
        ", above the bound of " + std::to_string(*comparison.bound);
  return comparison;
}

} // namespace fp8gemm::run
