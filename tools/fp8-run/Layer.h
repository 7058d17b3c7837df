//===- Layer.h - A layer of experts, its data and its reference --*- C++
//-*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_TOOLS_FP8_RUN_LAYER_H
#define FP8GEMM_TOOLS_FP8_RUN_LAYER_H

#include "Comparison.h"

namespace fp8gemm::run {

/// Which of a function's arguments hold the operands of its `fp8gemm.moe`.
struct Layer {
  /// `m` counts the tokens.
  int64_t m = 0, experts = 0, hidden = 0, width = 0, topK = 0, mapSize = 0;
  Operand x, gateUp, down;
  size_t ids = 0, weights = 0, result = 0;
  std::optional<size_t> gateUpBias, downBias, map;
  std::vector<size_t> numbers;
  ScalarProgram activation{0};

  std::vector<size_t> getOutputs() const { return {result}; }
  double getMaxOperations() const {
    return 6.0 * static_cast<double>(m * topK) *
           static_cast<double>(hidden * width);
  }
};

std::vector<Matrix>
layOutArguments(const Layer &layer,
                const std::vector<runtime::Argument> &arguments);

/// Slots get random experts, and a few get ids that name none.
void fillArguments(const Layer &layer, uint64_t seed,
                   std::vector<Matrix> &arguments);

/// Compares some or all tokens with a layer that quantizes nothing.
Comparison compare(const Layer &layer, const std::vector<Matrix> &arguments,
                   const std::vector<Matrix> &outputs,
                   const ComparisonOptions &options);

} // namespace fp8gemm::run

#endif // FP8GEMM_TOOLS_FP8_RUN_LAYER_H
