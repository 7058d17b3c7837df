//===- Hints.h - What linalg cannot say of a matmul -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_CONVERSION_LINALG_HINTS_H
#define FP8GEMM_LIB_CONVERSION_LINALG_HINTS_H

#include "Rewriting.h"

namespace mlir::fp8gemm {

/// Records on a contraction the clauses of `op` that do not change its meaning,
/// as attributes that any tool can parse.
void saveHints(MatmulOp op, Operation *contraction);

LogicalResult restoreHints(Operation *contraction,
                           MatmulOp::Properties &properties, Refusal &refuse);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_LINALG_HINTS_H
