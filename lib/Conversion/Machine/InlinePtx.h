//===- InlinePtx.h - The instructions that NVVM lacks -----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_CONVERSION_MACHINE_INLINEPTX_H
#define FP8GEMM_LIB_CONVERSION_MACHINE_INLINEPTX_H

#include "fp8gemm/IR/Dialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/IR/Builders.h"

namespace mlir::fp8gemm {

// Values in registers are f32 or i32.

SmallVector<Value> unpackStruct(ImplicitLocOpBuilder &b, Value aggregate);

/// One WGMMA instruction.
struct Wgmma {
  MmaAttr kind;
  int64_t columns;
  /// A descriptor, or four registers.
  ValueRange a;
  Value bDescriptor;
  /// Null unless A is sparse.
  Value metadata;
  bool keepsAccumulator;
};

/// NVVM's op takes no A that is sparse or in registers. Gives the new
/// accumulators.
SmallVector<Value> startInlineWgmma(ImplicitLocOpBuilder &b, const Wgmma &mma,
                                    ValueRange accumulators);

/// `wgmma.wait_group`, as the source of the `accumulators` that it waits for.
/// NVVM's op has no operands, so LLVM would move their uses in front of it.
SmallVector<Value> awaitWgmma(ImplicitLocOpBuilder &b, ValueRange accumulators,
                              int64_t younger);

/// One `mma.sync` or `mma.sp` instruction.
struct WarpMma {
  MmaAttr kind;
  ValueRange a, b;
  /// Null unless A is sparse.
  Value metadata;
  /// Null, or the words of A's and B's E8M0 scales, and the bytes to use.
  std::array<Value, 2> scales;
  std::array<int64_t, 2> scaleBytes;
};

/// NVVM's op takes no FP8. Gives the new accumulators.
SmallVector<Value> runWarpMma(ImplicitLocOpBuilder &b, const WarpMma &mma,
                              ValueRange accumulators);

/// `tcgen05.wait::ld`, as the source of the `values` that it waits for.
SmallVector<Value> awaitTensorLoads(ImplicitLocOpBuilder &b, ValueRange values);

/// Emits no instruction, but keeps LLVM from computing the `values` any
/// later. Sunk past the next MMA, a promotion would make ptxas serialize it.
SmallVector<Value> pin(ImplicitLocOpBuilder &b, ValueRange values);

/// `cp.async` of 16 bytes, or of 16 zeros. NVVM's op takes only a count of
/// bytes, which costs six more instructions.
void copyOrZero(ImplicitLocOpBuilder &b, Value to, Value from, Value isZero);

/// `st.async` of two or four values to another CTA, whose `barrier` counts the
/// bytes.
void storeToCta(ImplicitLocOpBuilder &b, Value address, ValueRange values,
                Value barrier);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_MACHINE_INLINEPTX_H
