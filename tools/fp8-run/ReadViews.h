//===- ReadViews.h - Arguments that a matmul reshapes -----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_TOOLS_FP8_RUN_READVIEWS_H
#define FP8GEMM_TOOLS_FP8_RUN_READVIEWS_H

#include "Workload.h"
#include "fp8gemm/IR/Ops.h"

namespace fp8gemm::run {

/// `value` without the reshapes and the transposition that a raised matmul
/// reads an argument through.
mlir::Value skipViews(mlir::Value value);

/// Records each argument of the function that `op` sees through a view.
mlir::LogicalResult readViews(mlir::fp8gemm::MatmulOp op, Workload &workload);

} // namespace fp8gemm::run

#endif // FP8GEMM_TOOLS_FP8_RUN_READVIEWS_H
