//===- BoundFunction.h - A function with some sizes fixed -------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_RUNTIME_BOUNDFUNCTION_H
#define FP8GEMM_RUNTIME_BOUNDFUNCTION_H

#include "fp8gemm/Runtime/Program.h"

namespace fp8gemm::runtime {

/// Whether the rank, sizes and strides are those that the pattern fixes.
bool hasLayoutOf(const Tensor &tensor, const Tensor &pattern);

/// A function with all worked out that follows from some of the sizes and
/// strides of its arguments, and from their alignment. Several threads may use
/// it at once.
class BoundFunction {
public:
  /// A size or a stride of the patterns may be `Expression::kVaries`. The
  /// function must outlive this.
  BoundFunction(const Function &function, std::vector<Tensor> patterns);
  BoundFunction(const BoundFunction &) = delete;
  BoundFunction &operator=(const BoundFunction &) = delete;

  /// Quickly, whether it has a variant for arguments that fit the patterns.
  bool hasVariantFor(const Tensor *arguments) const;

  /// Enough for `launch`, unless that refuses the arguments.
  Status getWorkspaceBytes(const Tensor *arguments, size_t &bytes) const;

  /// Does all that the function does, refusals included. It is quicker for
  /// arguments that fit the patterns.
  Status launch(const Tensor *arguments, Workspace workspace,
                void *stream) const;

private:
  const Function &getFunctionFor(const Tensor *arguments) const;

  const Function &general;
  std::vector<Tensor> patterns;
  FunctionDescription description;
  Function specialized;
};

} // namespace fp8gemm::runtime

#endif // FP8GEMM_RUNTIME_BOUNDFUNCTION_H
