//===- Outlining.h - Ops that linalg has no spelling for --------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_CONVERSION_LINALG_OUTLINING_H
#define FP8GEMM_LIB_CONVERSION_LINALG_OUTLINING_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::fp8gemm {

/// Replaces each problem-level op with a call to a new function, whose body is
/// the op's meaning and whose attribute `fp8gemm.lowered_from` is its text.
void lowerToCalls(ModuleOp module);

/// Undoes that for each function whose body still is that meaning. Any other
/// is left alone, with a remark.
void raiseCalls(ModuleOp module);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_LINALG_OUTLINING_H
