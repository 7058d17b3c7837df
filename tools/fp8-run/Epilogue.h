//===- Epilogue.h - What becomes of a row of the product --------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_TOOLS_FP8_RUN_EPILOGUE_H
#define FP8GEMM_TOOLS_FP8_RUN_EPILOGUE_H

#include "Workload.h"

namespace fp8gemm::run {

/// Takes one row of a group's product through the region and the softmax, and
/// adds the old result if the workload accumulates.
std::vector<Estimate> finishRow(const Workload &workload,
                                const std::vector<Matrix> &arguments,
                                int64_t group, int64_t row,
                                std::vector<Estimate> product);

} // namespace fp8gemm::run

#endif // FP8GEMM_TOOLS_FP8_RUN_EPILOGUE_H
