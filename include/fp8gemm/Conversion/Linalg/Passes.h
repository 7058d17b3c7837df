//===- Passes.h - From and to linalg ----------------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_CONVERSION_LINALG_PASSES_H
#define FP8GEMM_CONVERSION_LINALG_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::fp8gemm {

/// Lets a context parse linalg, which it loads only if it meets such an op.
void registerLinalgDialect(DialectRegistry &registry);

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "fp8gemm/Conversion/Linalg/Passes.h.inc"

} // namespace mlir::fp8gemm

#endif // FP8GEMM_CONVERSION_LINALG_PASSES_H
