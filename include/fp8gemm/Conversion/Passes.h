//===- Passes.h - Passes that lead to NVVM ----------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_CONVERSION_PASSES_H
#define FP8GEMM_CONVERSION_PASSES_H

#include "fp8gemm/Transforms/Passes.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace mlir::fp8gemm {

/// The nested module that receives the kernels and the launch description.
constexpr StringLiteral kKernelModuleName = "fp8gemm_kernels";

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "fp8gemm/Conversion/Passes.h.inc"

} // namespace mlir::fp8gemm

#endif // FP8GEMM_CONVERSION_PASSES_H
