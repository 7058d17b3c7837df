//===- Fusion.h - Absorb the users of a matmul ------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_CONVERSION_LINALG_FUSION_H
#define FP8GEMM_LIB_CONVERSION_LINALG_FUSION_H

#include "Rewriting.h"

namespace mlir::fp8gemm {

enum class Reach : uint8_t {
  /// Scaling, rounding and accumulating, which need no epilogue.
  Scales,
  Epilogue
};

/// The user at which fusion ended, and why.
struct Obstacle {
  Operation *user;
  std::string reason;
};

/// Replaces `op` and as many users as it can with one matmul.
std::optional<Obstacle> fuseUsers(MatmulOp op, Reach reach);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_LINALG_FUSION_H
