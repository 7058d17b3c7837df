//===- InlinePtx.h - The instructions that NVVM lacks -----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_CONVERSION_INLINEPTX_H
#define FP8GEMM_LIB_CONVERSION_INLINEPTX_H

#include "mlir/IR/Builders.h"

namespace mlir::fp8gemm {

/// `wgmma.wait_group`, as the source of the f32 `accumulators` that it waits
/// for. NVVM's op has no operands, so LLVM would move their uses in front of
/// it.
SmallVector<Value> awaitWgmma(ImplicitLocOpBuilder &b, ValueRange accumulators,
                              int64_t younger);

/// Emits no instruction, but keeps LLVM from computing the f32 `values` any
/// later. Sunk past the next MMA, a promotion would make ptxas serialize it.
SmallVector<Value> pin(ImplicitLocOpBuilder &b, ValueRange values);

/// `st.async` of four f32 to another CTA, whose `barrier` counts the bytes.
void storeToCta(ImplicitLocOpBuilder &b, Value address, ValueRange values,
                Value barrier);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_INLINEPTX_H
