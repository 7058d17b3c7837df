//===- StoreBuffers.h - Stores that overlap with other work -----*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_TRANSFORMS_PIPELINING_STOREBUFFERS_H
#define FP8GEMM_LIB_TRANSFORMS_PIPELINING_STOREBUFFERS_H

#include "fp8gemm/IR/Ops.h"

namespace mlir::fp8gemm {

/// Sends the stores and reads of a math group's tile through a ring of buffers,
/// before its loop is unrolled. Gives the `period` for `placeTurns`.
int64_t bufferStores(ForEachTileOp tiles, const Schedule &schedule,
                     PlanAttr plan);

/// Of the flushes and loads that unrolling has put into each step, keeps one in
/// `period`, while an MMA runs.
void placeTurns(Block &block, int64_t period);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_TRANSFORMS_PIPELINING_STOREBUFFERS_H
