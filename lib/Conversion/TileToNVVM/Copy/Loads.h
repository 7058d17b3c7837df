//===- Loads.h - What a load does to its slot's barrier ---------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_CONVERSION_TILETONVVM_COPY_LOADS_H
#define FP8GEMM_LIB_CONVERSION_TILETONVVM_COPY_LOADS_H

#include "fp8gemm/IR/Ops.h"

namespace mlir::fp8gemm {

/// How often a load arrives: once for each lane that may use `cp.async`.
/// Arrivals could also raise the barrier's count first, but compute-sanitizer's
/// synccheck takes that for an overflow.
int64_t countArrivals(AsyncLoadOp op);
int64_t countArrivals(AsyncLoadScalesOp op);

/// Whether TMA may bring some of the scales.
bool mayUseTma(AsyncLoadScalesOp op);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_TILETONVVM_COPY_LOADS_H
