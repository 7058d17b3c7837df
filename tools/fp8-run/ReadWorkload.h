//===- ReadWorkload.h - Learn from the IR what to run -----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_TOOLS_FP8_RUN_READWORKLOAD_H
#define FP8GEMM_TOOLS_FP8_RUN_READWORKLOAD_H

#include "Layer.h"
#include "Workload.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <array>
#include <string>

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

/// Reads a function's one matmul. Failures are reported as diagnostics.
llvm::FailureOr<Workload> readWorkload(mlir::func::FuncOp function,
                                       SizeRequests &sizes);

/// The same for a function of one `fp8gemm.moe`, whose M counts the tokens.
llvm::FailureOr<Layer> readLayer(mlir::func::FuncOp function,
                                 SizeRequests &sizes);

} // namespace fp8gemm::run

#endif // FP8GEMM_TOOLS_FP8_RUN_READWORKLOAD_H
