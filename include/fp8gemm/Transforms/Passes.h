//===- Passes.h - Passes within the dialect ---------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_TRANSFORMS_PASSES_H
#define FP8GEMM_TRANSFORMS_PASSES_H

#include "fp8gemm/IR/Ops.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::fp8gemm {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "fp8gemm/Transforms/Passes.h.inc"

} // namespace mlir::fp8gemm

#endif // FP8GEMM_TRANSFORMS_PASSES_H
