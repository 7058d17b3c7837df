//===- Chain.h - Check a function of several ops ----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_TOOLS_FP8_RUN_CHAIN_H
#define FP8GEMM_TOOLS_FP8_RUN_CHAIN_H

#include "Runner.h"

namespace fp8gemm::run {

/// Runs each op alone on what the earlier ones gave, and checks it against its
/// reference. Then it runs the whole function, which must give the same.
llvm::LogicalResult runChain(const Runner &runner, mlir::func::FuncOp function,
                             SizeRequests &sizes);

} // namespace fp8gemm::run

#endif // FP8GEMM_TOOLS_FP8_RUN_CHAIN_H
