//===- GroupChecks.h - Refuses invalid groups on the GPU --------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The host cannot read the groups without waiting for the GPU, so the kernel
// that uses them checks them. Other warps go on until the trap reaches them,
// and therefore still clamp what they read.
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_CONVERSION_TILESCHEDULER_GROUPCHECKS_H
#define FP8GEMM_LIB_CONVERSION_TILESCHEDULER_GROUPCHECKS_H

#include "Machine/Machine.h"

namespace mlir::fp8gemm {

/// Waits for the previous kernel, unless another of this call has waited for
/// whatever wrote `values`.
void awaitUnlessSettled(ImplicitLocOpBuilder &b, Value values);

/// Element `index` of a vector of i32 or i64. Before the wait for the previous
/// kernel a load is `early`, since L1 may still hold an earlier call's values.
Int loadGroupValue(ImplicitLocOpBuilder &b, Value values, Int index,
                   bool early = false);

/// Whether an i32 or i64 names one of `count` groups.
Int isGroup(Int id, Int count);

/// Whether the value `stated` is valid, given the size and the end that
/// clamping has left its group.
Int statesGroup(Grouping grouping, Int stated, Int size, Int end);

/// Traps if any lane's `firstInvalid` is one of the `count` groups. All lanes
/// must call this.
void trapOnInvalidGroup(ImplicitLocOpBuilder &b, Grouping grouping,
                        Value values, Int firstInvalid, Value count,
                        Int extent);

/// Traps if a group starts within an aligned run of rows. The first `threads`
/// of each CTA share the work.
void checkRowIds(ImplicitLocOpBuilder &b, Value ids, Int rows, Int groups,
                 Int threads);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_TILESCHEDULER_GROUPCHECKS_H
