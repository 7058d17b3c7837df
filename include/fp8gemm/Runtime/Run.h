//===- Run.h - A call that manages its own memory ---------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_RUNTIME_RUN_H
#define FP8GEMM_RUNTIME_RUN_H

#include "fp8gemm/Runtime/Program.h"

namespace fp8gemm::runtime {

/// Launches `function` with a workspace of its own, and waits for it. A GPU
/// gets a copy of each tensor that is in the host's memory, and runs on its
/// default stream.
Status runAndWait(const Function &function, const Tensor *arguments,
                  size_t numArguments);

} // namespace fp8gemm::runtime

#endif // FP8GEMM_RUNTIME_RUN_H
