//===- Quantizers.h - The kernels that make operands ------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_CONVERSION_HELPERKERNELS_QUANTIZERS_H
#define FP8GEMM_LIB_CONVERSION_HELPERKERNELS_QUANTIZERS_H

#include "HelperKernels/Slices.h"

namespace mlir::fp8gemm {

// Each of these emits kernels at `b`, and returns the tensors that they write.

SmallVector<Value> emitQuantize(ImplicitLocOpBuilder &b, QuantizeOp op);
SmallVector<Value> emitPackScales(ImplicitLocOpBuilder &b, PackScalesOp op);

/// Where the padded groups of `op` lie in its source.
struct GroupPlan {
  /// A column for each 128 of the padded K: its first row of the source, and
  /// how many rows it takes.
  Value windows;
  Value paddedCounts;
};
GroupPlan emitGroupPlan(ImplicitLocOpBuilder &b, QuantizeOp op);

/// The rows and the columns of a tensor of rank 2 or 3, on the host.
IntPair getMatrixSizes(ImplicitLocOpBuilder &b, Value tensor);
/// How many matrices a tensor of rank 2 or 3 holds.
Int countMatrices(ImplicitLocOpBuilder &b, Value tensor);

/// Emits a kernel, whose `body` gets a matrix for each input and each init.
ResultRange emitKernel(ImplicitLocOpBuilder &b, StringRef label,
                       ValueRange inputs, ValueRange inits, Value grid,
                       int64_t threads, function_ref<void(ValueRange)> body);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_HELPERKERNELS_QUANTIZERS_H
