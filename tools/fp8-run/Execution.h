//===- Execution.h - Run a function on matrices from the host ---*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_TOOLS_FP8_RUN_EXECUTION_H
#define FP8GEMM_TOOLS_FP8_RUN_EXECUTION_H

#include "Workload.h"
#include "fp8gemm/Runtime/CudaStream.h"
#include "fp8gemm/Runtime/Program.h"

namespace fp8gemm::run {

/// One function with one set of arguments, which it leaves unchanged.
class Execution {
public:
  Execution(const runtime::Function &function,
            const std::vector<Matrix> &arguments,
            std::vector<size_t> outputIndices)
      : function(function), arguments(arguments),
        outputIndices(std::move(outputIndices)) {}

  /// Checks the sizes, which needs no data, and that the host can hold them.
  runtime::Status check() const;

  /// Both give what the call wrote, in the order of `outputIndices`.
  runtime::Status simulate(std::vector<Matrix> &outputs) const;
  runtime::Status run(runtime::CudaStream &stream,
                      std::vector<Matrix> &outputs) const;

  /// The median time of a call in a CUDA graph. The calls rotate through copies
  /// of the arguments, so that they are read from memory and not from L2.
  runtime::Status time(runtime::CudaStream &stream, double &microseconds) const;

private:
  struct Call {
    std::vector<runtime::Tensor> tensors;
    runtime::Workspace workspace;
  };

  runtime::Status upload(runtime::CudaStream &stream, Call &call) const;
  runtime::Status sizeWorkspace(Call &call) const;
  runtime::Status launch(const Call &call, void *stream) const;
  /// Captures `count` calls, taking each of `calls` in turn.
  runtime::Status capture(runtime::CudaStream &stream,
                          const std::vector<Call> &calls, size_t count) const;
  double countBytes() const;
  std::vector<Matrix> copyOutputs() const;

  const runtime::Function &function;
  const std::vector<Matrix> &arguments;
  std::vector<size_t> outputIndices;
};

} // namespace fp8gemm::run

#endif // FP8GEMM_TOOLS_FP8_RUN_EXECUTION_H
