//===- Loads.h - What a fetch does to its slot's barrier --------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_CONVERSION_TILETONVVM_COPY_LOADS_H
#define FP8GEMM_LIB_CONVERSION_TILETONVVM_COPY_LOADS_H

#include "fp8gemm/IR/Ops.h"

namespace mlir::fp8gemm {

/// How often a fetch arrives: once for each lane that may use `cp.async`.
/// Arrivals could also raise the barrier's count first, but compute-sanitizer's
/// synccheck takes that for an overflow.
int64_t countArrivals(FetchOp op);
int64_t countArrivals(FetchScalesOp op);

/// Whether TMA may bring some of the scales.
bool mayUseTma(FetchScalesOp op);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_TILETONVVM_COPY_LOADS_H
