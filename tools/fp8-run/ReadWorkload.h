//===- ReadWorkload.h - Learn from the IR what to run -----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_TOOLS_FP8_RUN_READWORKLOAD_H
#define FP8GEMM_TOOLS_FP8_RUN_READWORKLOAD_H

#include "Layer.h"
#include "Workload.h"
#include "fp8gemm/IR/MoeOps.h"
#include "fp8gemm/IR/Ops.h"

#include <array>

namespace fp8gemm::run {

/// What the command line says about one of M, N, K and G.
struct SizeRequest {
  std::optional<int64_t> given;
  /// For a dynamic size that is not given.
  int64_t fallback = 0;
  /// Set once some function has the given size.
  bool met = false;
};

/// For M, N, K and G.
using SizeRequests = std::array<SizeRequest, 4>;

size_t getIndex(mlir::Value argument);
/// Gives nothing for null.
std::optional<size_t> findIndex(mlir::Value argument);
Operand readOperand(const mlir::fp8gemm::MatmulOperand &source);
Operand readScaled(mlir::Value data, const mlir::fp8gemm::Scales &scales);

/// Each operand must be an argument of the function. Failures are reported as
/// diagnostics.
llvm::FailureOr<Workload> readWorkload(mlir::fp8gemm::MatmulOp op,
                                       SizeRequests &sizes);

/// The same for a layer, whose M counts the tokens.
llvm::FailureOr<Layer> readLayer(mlir::fp8gemm::MoeOp op, SizeRequests &sizes);

} // namespace fp8gemm::run

#endif // FP8GEMM_TOOLS_FP8_RUN_READWORKLOAD_H
