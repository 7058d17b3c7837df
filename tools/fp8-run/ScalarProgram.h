//===- ScalarProgram.h - An epilogue's region in float64 --------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_TOOLS_FP8_RUN_SCALARPROGRAM_H
#define FP8GEMM_TOOLS_FP8_RUN_SCALARPROGRAM_H

#include "Numbers.h"

#include <array>
#include <functional>
#include <string_view>
#include <vector>

namespace fp8gemm::run {

/// An exact value, and how far from it a correct kernel may be. The error is
/// infinite where even the value's being a number is in doubt.
struct Estimate {
  double value = 0;
  double error = 0;
};

/// Straight-line scalar code. Values are numbered from the arguments on, and an
/// integer is held as its signed value, so that a true i1 is -1.
class ScalarProgram {
public:
  using Operands = std::array<double, 3>;
  using Function = std::function<double(const Operands &)>;

  struct Op {
    /// As in MLIR. A comparison's is followed by a space and its predicate.
    std::string_view name;
    std::vector<size_t> operands;
    ElementType operandType = ElementType::F32;
    ElementType resultType = ElementType::F32;
    /// Whether the type, which is then I32, stands for i1.
    bool operandIsBit = false, resultIsBit = false;
  };

  explicit ScalarProgram(size_t numArguments) : numArguments(numArguments) {}

  /// Each defines the next value. `append` fails if it does not know the op.
  bool append(const Op &op);
  void appendConstant(double value);
  void yield(size_t value) { result = value; }

  /// `values` holds the arguments, and is used as scratch space.
  Estimate evaluate(std::vector<Estimate> &values) const;

private:
  struct Step {
    Function function;
    std::vector<size_t> operands;
    double relativeError = 0, absoluteError = 0;
  };

  size_t numArguments;
  std::vector<Step> steps;
  size_t result = 0;
};

} // namespace fp8gemm::run

#endif // FP8GEMM_TOOLS_FP8_RUN_SCALARPROGRAM_H
