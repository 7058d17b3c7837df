//===- GpuReport.h - The report that kernels on a GPU write -----*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A trap ends all work on its GPU, so one report serves the whole process. The
// fault usually surfaces in the caller's own CUDA calls, which know nothing of
// the report. It is therefore also printed when the process exits.
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_RUNTIME_GPUREPORT_H
#define FP8GEMM_LIB_RUNTIME_GPUREPORT_H

#include "fp8gemm/Runtime/CudaDriver.h"

namespace fp8gemm::runtime::cuda {

/// The report's address in the current context. If the driver cannot map it
/// this is 0, and a kernel's attempt to write there stops the GPU as well.
uint64_t mapReport(const Driver &driver);

/// Empty unless a kernel has written it.
std::string readReport();

} // namespace fp8gemm::runtime::cuda

#endif // FP8GEMM_LIB_RUNTIME_GPUREPORT_H
