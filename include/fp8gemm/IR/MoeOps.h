//===- MoeOps.h - A whole layer of experts ----------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_IR_MOEOPS_H
#define FP8GEMM_IR_MOEOPS_H

#include "fp8gemm/IR/Ops.h"

namespace mlir::fp8gemm {

/// The kernel that sorts the slots has a thread for each expert.
constexpr int64_t kMaxExperts = 1024;
/// The kernel that combines them holds a piece of each slot in registers.
constexpr int64_t kMaxTopK = 32;

} // namespace mlir::fp8gemm

#define GET_OP_CLASSES
#include "fp8gemm/IR/MoeOps.h.inc"

#endif // FP8GEMM_IR_MOEOPS_H
