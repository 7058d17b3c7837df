//===- CompressOps.h - Making a sparse operand ------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_IR_COMPRESSOPS_H
#define FP8GEMM_IR_COMPRESSOPS_H

#include "fp8gemm/IR/Ops.h"

namespace mlir::fp8gemm {

/// A sparse operand keeps `kSparseKept` of each `kSparseSpan` elements.
constexpr int64_t kSparseKept = 2, kSparseSpan = 4;

} // namespace mlir::fp8gemm

#define GET_OP_CLASSES
#include "fp8gemm/IR/CompressOps.h.inc"

#endif // FP8GEMM_IR_COMPRESSOPS_H
