//===- ReadRegion.h - Translate an epilogue for the reference ---*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_TOOLS_FP8_RUN_READREGION_H
#define FP8GEMM_TOOLS_FP8_RUN_READREGION_H

#include "ScalarProgram.h"
#include "mlir/IR/Block.h"

namespace fp8gemm::run {

/// Reports an op that the reference does not know at its location.
mlir::FailureOr<ScalarProgram> readRegion(mlir::Block &body);

} // namespace fp8gemm::run

#endif // FP8GEMM_TOOLS_FP8_RUN_READREGION_H
