//===- Factors.h - A term as a product --------------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_CONVERSION_LINALG_FACTORS_H
#define FP8GEMM_LIB_CONVERSION_LINALG_FACTORS_H

#include "Terms.h"

namespace mlir::fp8gemm {

/// Elements and constants.
using Factors = SmallVector<const Term *>;

/// The side of the matmul whose data `term` is: 0 for A and 1 for B.
std::optional<int> findSide(const Term &term, const Indices &indices);

/// The factors of `term`, found through casts and through the producers that
/// dequantize.
FailureOr<Factors> factorize(const Term &term, Terms &terms,
                             const Indices &indices, Refusal &refuse);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_LINALG_FACTORS_H
