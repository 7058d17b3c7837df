//===- Limits.h - What several checks of an input share ---------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_COMPILER_LIMITS_H
#define FP8GEMM_LIB_COMPILER_LIMITS_H

#include <cstddef>

namespace mlir::fp8gemm {

/// Of a module, to compile.
constexpr size_t kMaxFunctions = 256;

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_COMPILER_LIMITS_H
