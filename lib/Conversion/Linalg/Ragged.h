//===- Ragged.h - Recognize ragged_dot --------------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_CONVERSION_LINALG_RAGGED_H
#define FP8GEMM_CONVERSION_LINALG_RAGGED_H

#include "Terms.h"

namespace mlir::fp8gemm {

/// A matmul whose groups of rows each take their own matrix of B.
struct RaggedProduct {
  /// The rows of each group.
  Value counts;
  /// An element of A where its row is in the group, and one of B.
  std::array<const Term *, 2> operands;
};

/// `indices` must have a `group`.
std::optional<RaggedProduct> matchRagged(linalg::LinalgOp op, Terms &terms,
                                         const Indices &indices);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_CONVERSION_LINALG_RAGGED_H
