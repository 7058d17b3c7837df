//===- TensorMemory.h - Idioms of tensor memory -----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_CONVERSION_MACHINE_TENSORMEMORY_H
#define FP8GEMM_LIB_CONVERSION_MACHINE_TENSORMEMORY_H

#include "Machine/Machine.h"

namespace mlir::fp8gemm {

/// Whether one CTA runs each tcgen05 instruction of this kernel, or a pair.
NVVM::CTAGroupKind getCtaGroup(ImplicitLocOpBuilder &b);
/// Runs `body` unless this is the second CTA of a pair, for which the first
/// acts.
void emitInLeader(ImplicitLocOpBuilder &b, function_ref<void()> body);

/// The address `lanes` down and `columns` across from `address`.
Value addCells(ImplicitLocOpBuilder &b, Value address, Int lanes, Int columns);

/// These order tcgen05 instructions with the threads that a barrier is about to
/// let go, or has waited for.
void fenceBeforeArriving(ImplicitLocOpBuilder &b);
void fenceAfterWaiting(ImplicitLocOpBuilder &b);

/// Arrives once this thread's MMAs have ended, on `barrier` in each of the
/// cluster's first `ctas`, or in its own CTA if that is 1.
void arriveAfterMmas(ImplicitLocOpBuilder &b, Value barrier, int64_t ctas);

/// The one allocation that holds all of a kernel's `tensor_memory.alloc`. All
/// threads take part in making and in freeing it.
class TensorAllocation {
public:
  explicit TensorAllocation(KernelOp kernel);

  int64_t getColumns() const { return columns; }
  /// `isOwner` holds in one warp.
  void allocate(ImplicitLocOpBuilder &b, Value isOwner);
  void free(ImplicitLocOpBuilder &b, Value isOwner);

private:
  SmallVector<TensorAllocOp> parts;
  int64_t columns = 0;
  Value base;
};

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_MACHINE_TENSORMEMORY_H
