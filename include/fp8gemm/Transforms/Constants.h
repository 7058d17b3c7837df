//===- Constants.h - The bytes of a constant tensor -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_TRANSFORMS_CONSTANTS_H
#define FP8GEMM_TRANSFORMS_CONSTANTS_H

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::fp8gemm {

/// Its elements by rows, which must be whole bytes. Reports why it has none.
FailureOr<std::string> getConstantBytes(arith::ConstantOp constant);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_TRANSFORMS_CONSTANTS_H
