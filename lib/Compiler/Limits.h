//===- Limits.h - How much a module may embed -------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_COMPILER_LIMITS_H
#define FP8GEMM_LIB_COMPILER_LIMITS_H

#include <cstddef>

namespace mlir::fp8gemm {

/// The distinct ops that `lower-to-runtime` compiles for one module.
constexpr size_t kMaxFunctions = 256;

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_COMPILER_LIMITS_H
