//===- QuantizeOps.h - Making a matmul's operands ---------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_IR_QUANTIZEOPS_H
#define FP8GEMM_IR_QUANTIZEOPS_H

#include "fp8gemm/IR/Ops.h"

#define GET_OP_CLASSES
#include "fp8gemm/IR/QuantizeOps.h.inc"

#endif // FP8GEMM_IR_QUANTIZEOPS_H
