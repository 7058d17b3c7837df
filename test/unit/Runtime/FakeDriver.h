//===- FakeDriver.h - A libcuda.so.1 that records its calls -----*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// It has two GPUs, whose memory is the host's, and runs no kernels. Like the
// real driver it wants a current context, and lets no module be loaded or
// unloaded during a capture unless the thread's capture mode is relaxed.
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_TEST_UNIT_RUNTIME_FAKEDRIVER_H
#define FP8GEMM_TEST_UNIT_RUNTIME_FAKEDRIVER_H

#include "fp8gemm/Runtime/CudaDriver.h"

#include <array>
#include <functional>
#include <map>

namespace fp8gemm::runtime::test {

struct FakeDriver {
  /// The function of this name fails.
  const char *failing = "";
  /// What loading a module gives.
  cuda::Result loadResult = 0;

  /// Contexts, modules, allocations, streams, events and graphs.
  int liveObjects = 0;
  int loadedFunctions = 0;
  int maxSharedBytes = 0;
  char image[64] = {};
  bool capturing = false;
  int launches = 0;
  int capturedLaunches = 0;

  /// Stands in for each kernel, and gets its parameters.
  std::function<void(void **)> kernel;
  /// Where each allocation starts, its bytes and its GPU.
  std::map<const char *, std::pair<size_t, int>> allocations;

  /// The last launch.
  cuda::KernelLaunch launch = {};
  cuda::LaunchAttribute attributes[2] = {};
  cuda::Context launchContext = nullptr;
  int32_t firstParameter = 0;

  int encodedMaps = 0;
  /// The last tensor map, of rank 2.
  const void *mapAddress = nullptr;
  /// Type, interleave, swizzle, L2 promotion and fill.
  std::array<int, 5> mapEnums = {};
  /// Sizes, the byte stride, the box and the element strides.
  std::array<uint64_t, 7> mapNumbers = {};
};

/// What each launch in a graph adds to the time between two events.
constexpr float kFakeMillisecondsPerLaunch = 0.25F;

[[gnu::visibility("default")]] FakeDriver &getFakeDriver();
[[gnu::visibility("default")]] cuda::Context getPrimaryContext(int ordinal);
/// Of the calling thread.
[[gnu::visibility("default")]] cuda::Context getCurrentContext();
[[gnu::visibility("default")]] cuda::Enum getCaptureMode();

} // namespace fp8gemm::runtime::test

#endif // FP8GEMM_TEST_UNIT_RUNTIME_FAKEDRIVER_H
