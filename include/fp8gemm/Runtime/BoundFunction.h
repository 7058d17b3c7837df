//===- BoundFunction.h - Launches that differ in addresses ------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_RUNTIME_BOUNDFUNCTION_H
#define FP8GEMM_RUNTIME_BOUNDFUNCTION_H

#include "fp8gemm/Runtime/Program.h"

namespace fp8gemm::runtime {

/// A function with the sizes and strides of its arguments fixed, and all that
/// follows from them worked out. Several threads may use it at once.
class BoundFunction {
public:
  /// `examples` must be fit for a launch. The function must outlive `bound`.
  static Status bind(const Function &function, const Tensor *examples,
                     size_t numExamples, std::unique_ptr<BoundFunction> &bound);

  size_t numArguments() const { return examples.size(); }
  /// For addresses that are aligned as the examples' are.
  size_t workspaceBytes() const { return neededBytes; }

  /// Does what `Function::launch` does for the examples moved to `addresses`,
  /// refusals included.
  Status launch(void *const *addresses, Workspace workspace,
                void *stream) const;

private:
  explicit BoundFunction(const Function &function) : function(function) {}

  bool resemblesExamples(const MemoryRegion *moved) const;

  const Function &function;
  std::vector<Tensor> examples;
  size_t neededBytes = 0;
  /// Of the examples, and then of the workspace if one is needed.
  std::vector<MemoryRegion> regions;
  std::vector<uint64_t> spanBytes;
  /// No value if its choice depends on more of an address than its alignment.
  std::optional<Variant> variant;
};

} // namespace fp8gemm::runtime

#endif // FP8GEMM_RUNTIME_BOUNDFUNCTION_H
