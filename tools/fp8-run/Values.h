//===- Values.h - What a function's values hold -----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_TOOLS_FP8_RUN_VALUES_H
#define FP8GEMM_TOOLS_FP8_RUN_VALUES_H

#include "Workload.h"
#include "mlir/IR/Value.h"

namespace fp8gemm::run {

/// The elements of `source`, in a matrix with the strides of `layout`.
Matrix rearrange(const Matrix &source, runtime::Layout layout);

/// Follows a function's views and its arithmetic on sizes. An argument has no
/// sizes and no data until the first op that uses it has chosen them.
class Values {
public:
  /// Null if it depends on an argument that has not been chosen. What holds no
  /// values yet, such as a `tensor.empty`, has sizes but no bytes.
  const Matrix *find(mlir::Value value);

  /// Says what a result holds, or what an argument holds as a view shows it.
  void assign(mlir::Value value, const Matrix &matrix);

  /// For each dimension, what its size must be a multiple of to be assigned.
  static llvm::SmallVector<int64_t> getDivisors(mlir::Value value);

private:
  std::optional<int64_t> findSize(mlir::OpFoldResult size);
  std::optional<Matrix> makeBlank(mlir::Value value,
                                  llvm::ArrayRef<mlir::OpFoldResult> sizes);
  std::optional<Matrix> compute(mlir::Value value);

  /// Each lies by rows.
  llvm::DenseMap<mlir::Value, std::unique_ptr<Matrix>> tensors;
};

} // namespace fp8gemm::run

#endif // FP8GEMM_TOOLS_FP8_RUN_VALUES_H
