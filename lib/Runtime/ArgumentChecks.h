//===- ArgumentChecks.h - Check the tensors of a call -----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_RUNTIME_ARGUMENTCHECKS_H
#define FP8GEMM_LIB_RUNTIME_ARGUMENTCHECKS_H

#include "fp8gemm/Runtime/InlineVector.h"
#include "fp8gemm/Runtime/Program.h"

namespace fp8gemm::runtime {

/// One region for each argument, then one for the workspace if it is used, and
/// then one for each constant.
using MemoryRegions = InlineVector<MemoryRegion, kMaxArguments + 1>;

/// Checks the count, ranks, sizes and strides. After this, the function's
/// expressions can be evaluated on `arguments`.
Status checkShapes(const FunctionDescription &function, const Tensor *arguments,
                   size_t numArguments);

/// Checks the addresses of arguments that have passed checkShapes, and of a
/// workspace of which `neededBytes` are used.
Status checkMemory(const FunctionDescription &function, const Tensor *arguments,
                   Workspace workspace, int64_t neededBytes,
                   MemoryRegions &regions);

} // namespace fp8gemm::runtime

#endif // FP8GEMM_LIB_RUNTIME_ARGUMENTCHECKS_H
