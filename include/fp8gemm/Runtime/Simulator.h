//===- Simulator.h - A device that runs PTX on the CPU ----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_RUNTIME_SIMULATOR_H
#define FP8GEMM_RUNTIME_SIMULATOR_H

#include "fp8gemm/Runtime/Device.h"

namespace fp8gemm::runtime {

struct SimulatorOptions {
  int computeCapability = 90;
  int smCount = 132;
  /// Decides the order of warps and of asynchronous completions.
  uint64_t seed = 0;
  /// A launch that does more work is taken to loop forever. A step is about
  /// one simple instruction of one warp.
  uint64_t stepLimit = uint64_t{1} << 32;
};

/// Its addresses are host addresses, and a launch returns when it has ended.
std::unique_ptr<Device> createSimulator(const SimulatorOptions &options);

} // namespace fp8gemm::runtime

#endif // FP8GEMM_RUNTIME_SIMULATOR_H
