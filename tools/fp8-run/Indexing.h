//===- Indexing.h - Gathered and scattered rows -----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_TOOLS_FP8_RUN_INDEXING_H
#define FP8GEMM_TOOLS_FP8_RUN_INDEXING_H

#include "Comparison.h"

namespace fp8gemm::run {

/// A gather's ids repeat, and some name no row. A scatter's differ.
void drawIds(const Workload &workload, Random &random,
             std::vector<Matrix> &arguments);

/// Does the workload's gather and undoes its scatter on the host, and compares
/// the plain matmul that is left.
Comparison compareIndexed(Workload workload, std::vector<Matrix> arguments,
                          std::vector<Matrix> outputs,
                          const ComparisonOptions &options);

} // namespace fp8gemm::run

#endif // FP8GEMM_TOOLS_FP8_RUN_INDEXING_H
