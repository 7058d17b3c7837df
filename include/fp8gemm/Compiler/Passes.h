//===- Passes.h - Passes that run the whole compiler ------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_COMPILER_PASSES_H
#define FP8GEMM_COMPILER_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::fp8gemm {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "fp8gemm/Compiler/Passes.h.inc"

} // namespace mlir::fp8gemm

#endif // FP8GEMM_COMPILER_PASSES_H
