//===- PythonPlan.h - Repeat an eager call with other tensors ---*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_CAPI_PYTHONPLAN_H
#define FP8GEMM_LIB_CAPI_PYTHONPLAN_H

#include "PythonArguments.h"
#include "fp8gemm/Runtime/BoundFunction.h"

#include <deque>

namespace fp8gemm::python {

/// The parsed form of `_Plan` in python/fp8gemm/_ops/_plans.py, and of the
/// `Recipe` in it, which say what each part means.
class Plan {
public:
  Plan(Object *plan, size_t numTensors);

  /// Whether the call is like the one that the plan was made for.
  bool fits(const Arguments &arguments, Object *settings) const;

  /// The result of a call that fits. It is null if the launcher refuses the
  /// call, which has then written none of the caller's tensors.
  Reference run(const Reader &reader, const Arguments &arguments,
                Object *tuple) const;

private:
  struct Layout {
    /// With `Expression::kVaries` for each of those below.
    runtime::Tensor pattern = {};
    /// By dimension, those that are not constant.
    std::vector<std::pair<size_t, runtime::Expression>> sizes, strides;
  };
  struct View {
    size_t buffer;
    runtime::Expression byteOffset;
    Layout layout;
  };
  struct Step {
    std::vector<View> views;
    std::deque<runtime::BoundFunction> variants;
  };
  struct Result {
    Reference allocate;
    Layout layout;
  };
  class Run;

  runtime::Expression parseFormula(Object *text);
  Layout parseLayout(Object *layout);
  void parseStep(Object *views, Object *functions);

  runtime::ExpressionScope scope;
  std::vector<int64_t> words;
  std::vector<Reference> values;
  Reference settings;
  std::vector<runtime::Tensor> patterns;
  std::vector<runtime::Expression> conditions;

  std::vector<size_t> copies;
  std::vector<Result> results;
  runtime::Expression scratchBytes;
  std::deque<Step> steps;
  Reference zero, finish;

  /// Negative on the CPU.
  int32_t gpu = -1;
};

} // namespace fp8gemm::python

#endif // FP8GEMM_LIB_CAPI_PYTHONPLAN_H
