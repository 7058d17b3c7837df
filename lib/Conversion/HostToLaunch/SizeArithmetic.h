//===- SizeArithmetic.h - Scalars on the host -------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_CONVERSION_HOSTTOLAUNCH_SIZEARITHMETIC_H
#define FP8GEMM_CONVERSION_HOSTTOLAUNCH_SIZEARITHMETIC_H

#include "HostToLaunch/Expression.h"

namespace mlir::fp8gemm {

/// The result of an `arith` or `affine` op on sizes and conditions, given its
/// operands. Nothing if a launch description cannot express it.
std::optional<Expression> evaluateScalarOp(Operation *op,
                                           ArrayRef<Expression> operands);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_CONVERSION_HOSTTOLAUNCH_SIZEARITHMETIC_H
