//===- LaunchOps.h - Compiled functions in a larger program -----*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_IR_LAUNCHOPS_H
#define FP8GEMM_IR_LAUNCHOPS_H

#include "fp8gemm/IR/Ops.h"
#include "mlir/IR/SymbolTable.h"

#define GET_OP_CLASSES
#include "fp8gemm/IR/LaunchOps.h.inc"

#endif // FP8GEMM_IR_LAUNCHOPS_H
