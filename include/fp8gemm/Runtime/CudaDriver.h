//===- CudaDriver.h - The CUDA driver, loaded at run time -------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// Declares the part of the driver's binary interface that we use, so that
// neither building nor loading the runtime needs CUDA.
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_RUNTIME_CUDADRIVER_H
#define FP8GEMM_RUNTIME_CUDADRIVER_H

#include "fp8gemm/Runtime/Status.h"

#include <cstddef>
#include <cstdint>

namespace fp8gemm::runtime::cuda {

using Result = int;
using Enum = int;
using DeviceId = int;
using Context = struct OpaqueContext *;
using ModuleHandle = struct OpaqueModule *;
using FunctionHandle = struct OpaqueFunction *;
using Stream = struct OpaqueStream *;
using Event = struct OpaqueEvent *;
using Graph = struct OpaqueGraph *;
using GraphExec = struct OpaqueGraphExec *;
/// An integer in the driver's header, which is passed in the same way.
using DevicePointer = void *;
static_assert(sizeof(DevicePointer) == sizeof(uint64_t));

constexpr Result kSuccess = 0;
constexpr Result kInvalidImage = 200;
constexpr Result kNoBinaryForGpu = 209;
constexpr Result kUnsupportedPtxVersion = 222;

constexpr Enum kDeviceSmCount = 16;
constexpr Enum kDeviceCapabilityMajor = 75;
constexpr Enum kDeviceCapabilityMinor = 76;
constexpr Enum kFunctionMaxDynamicSharedBytes = 8;
constexpr Enum kJitErrorLog = 5;
constexpr Enum kJitErrorLogBytes = 6;
constexpr Enum kCaptureThreadLocal = 1;
constexpr Enum kCaptureRelaxed = 2;
constexpr unsigned kStreamNonBlocking = 1;
constexpr unsigned kHostPortable = 1;
constexpr unsigned kHostDeviceMap = 2;

constexpr Enum kPointerMemoryType = 2;
constexpr Enum kPointerIsManaged = 8;
constexpr Enum kPointerDeviceOrdinal = 9;
constexpr Enum kMemoryDevice = 2;

constexpr Enum kLaunchClusterDimension = 4;
constexpr Enum kLaunchProgrammaticStreamSerialization = 6;

constexpr Enum kTensorMapU8 = 0;
constexpr Enum kTensorMapI32 = 3;
constexpr Enum kTensorMapF16 = 6;
constexpr Enum kTensorMapF32 = 7;
constexpr Enum kTensorMapBF16 = 9;
constexpr Enum kInterleaveNone = 0;
constexpr Enum kSwizzleNone = 0;
constexpr Enum kSwizzle32 = 1;
constexpr Enum kSwizzle64 = 2;
constexpr Enum kSwizzle128 = 3;
constexpr Enum kL2PromotionNone = 0;
constexpr Enum kL2Promotion64 = 1;
constexpr Enum kL2Promotion128 = 2;
constexpr Enum kL2Promotion256 = 3;
constexpr Enum kOutOfBoundsZero = 0;

/// CUlaunchAttribute. The values that we set are all 32-bit words.
struct LaunchAttribute {
  Enum id;
  alignas(8) uint32_t value[16];
};

/// CUlaunchConfig.
struct KernelLaunch {
  uint32_t grid[3];
  uint32_t block[3];
  uint32_t sharedBytes;
  Stream stream;
  LaunchAttribute *attributes;
  uint32_t numAttributes;
};

/// The functions of CUDA 12.0 that we call: X(member, symbol, parameters...).
// clang-format off
#define FP8GEMM_CUDA_FUNCTIONS(X)                                              \
  X(getErrorName, cuGetErrorName, Result, const char **)                       \
  X(getErrorString, cuGetErrorString, Result, const char **)                   \
  X(init, cuInit, unsigned)                                                    \
  X(deviceGetCount, cuDeviceGetCount, int *)                                   \
  X(deviceGet, cuDeviceGet, DeviceId *, int)                                   \
  X(deviceGetName, cuDeviceGetName, char *, int, DeviceId)                     \
  X(deviceGetAttribute, cuDeviceGetAttribute, int *, Enum, DeviceId)           \
  X(primaryCtxRetain, cuDevicePrimaryCtxRetain, Context *, DeviceId)           \
  X(primaryCtxRelease, cuDevicePrimaryCtxRelease_v2, DeviceId)                 \
  X(ctxGetCurrent, cuCtxGetCurrent, Context *)                                 \
  X(ctxPushCurrent, cuCtxPushCurrent_v2, Context)                              \
  X(ctxPopCurrent, cuCtxPopCurrent_v2, Context *)                              \
  X(exchangeCaptureMode, cuThreadExchangeStreamCaptureMode, Enum *)            \
  X(moduleLoadDataEx, cuModuleLoadDataEx, ModuleHandle *, const void *,        \
    unsigned, Enum *, void **)                                                 \
  X(moduleUnload, cuModuleUnload, ModuleHandle)                                \
  X(moduleGetFunction, cuModuleGetFunction, FunctionHandle *, ModuleHandle,    \
    const char *)                                                              \
  X(funcSetAttribute, cuFuncSetAttribute, FunctionHandle, Enum, int)           \
  X(tensorMapEncodeTiled, cuTensorMapEncodeTiled, void *, Enum, uint32_t,      \
    void *, const uint64_t *, const uint64_t *, const uint32_t *,              \
    const uint32_t *, Enum, Enum, Enum, Enum)                                  \
  X(launchKernelEx, cuLaunchKernelEx, const KernelLaunch *, FunctionHandle,    \
    void **, void **)                                                          \
  X(memAlloc, cuMemAlloc_v2, DevicePointer *, size_t)                          \
  X(memFree, cuMemFree_v2, DevicePointer)                                      \
  X(memHostRegister, cuMemHostRegister_v2, void *, size_t, unsigned)           \
  X(memHostGetDevicePointer, cuMemHostGetDevicePointer_v2, DevicePointer *,    \
    void *, unsigned)                                                          \
  X(pointerGetAttributes, cuPointerGetAttributes, unsigned, Enum *, void **,   \
    DevicePointer)                                                             \
  X(memcpyHtoDAsync, cuMemcpyHtoDAsync_v2, DevicePointer, const void *,        \
    size_t, Stream)                                                            \
  X(memcpyDtoHAsync, cuMemcpyDtoHAsync_v2, void *, DevicePointer, size_t,      \
    Stream)                                                                    \
  X(streamCreate, cuStreamCreate, Stream *, unsigned)                          \
  X(streamDestroy, cuStreamDestroy_v2, Stream)                                 \
  X(streamSynchronize, cuStreamSynchronize, Stream)                            \
  X(streamBeginCapture, cuStreamBeginCapture_v2, Stream, Enum)                 \
  X(streamEndCapture, cuStreamEndCapture, Stream, Graph *)                     \
  X(graphInstantiate, cuGraphInstantiateWithFlags, GraphExec *, Graph,         \
    unsigned long long)                                                        \
  X(graphLaunch, cuGraphLaunch, GraphExec, Stream)                             \
  X(graphDestroy, cuGraphDestroy, Graph)                                       \
  X(graphExecDestroy, cuGraphExecDestroy, GraphExec)                           \
  X(eventCreate, cuEventCreate, Event *, unsigned)                             \
  X(eventDestroy, cuEventDestroy_v2, Event)                                    \
  X(eventRecord, cuEventRecord, Event, Stream)                                 \
  X(eventElapsedTime, cuEventElapsedTime, float *, Event, Event)
// clang-format on

struct Driver {
#define FP8GEMM_DECLARE(member, symbol, ...)                                   \
  Result (*member)(__VA_ARGS__) = nullptr;
  FP8GEMM_CUDA_FUNCTIONS(FP8GEMM_DECLARE)
#undef FP8GEMM_DECLARE
  /// cuFuncLoad, or null before CUDA 12.4.
  Result (*funcLoad)(FunctionHandle) = nullptr;

  /// Loads and initializes the driver, once for the process.
  static Status get(const Driver *&driver);

  /// The driver's words for `result`, its name, and why a kernel has trapped.
  std::string explain(Result result) const;

  /// A DeviceError that says "cannot <action>", unless `result` is success.
  Status check(Result result, const char *action) const {
    if (result == kSuccess)
      return {};
    return {StatusCode::DeviceError,
            std::string("cannot ") + action + ": " + explain(result)};
  }
};

/// The newest CUDA that this machine's driver supports, as major * 10 + minor,
/// or 0 without a driver. It does not initialize the driver.
int findDriverVersion();

/// The PyPI package whose ptxas has the same major version as this CUDA.
inline const char *getPtxasWheel(int version) {
  return version / 10 == 12 ? "nvidia-cuda-nvcc-cu12" : "nvidia-cuda-nvcc";
}

/// Makes a context current on this thread, and then restores the previous one.
class ContextScope {
public:
  ContextScope(const Driver &driver, Context context) : driver(driver) {
    Context current = nullptr;
    // If this fails, so does the call that needs the context, and says why.
    if (driver.ctxGetCurrent(&current) == kSuccess && current != context)
      pushed = driver.ctxPushCurrent(context) == kSuccess;
  }
  ~ContextScope() {
    Context popped = nullptr;
    if (pushed)
      driver.ctxPopCurrent(&popped);
  }
  ContextScope(const ContextScope &) = delete;
  ContextScope &operator=(const ContextScope &) = delete;

private:
  const Driver &driver;
  bool pushed = false;
};

/// Lets this thread make calls that would otherwise invalidate a stream capture
/// in progress. They take effect at once and are not captured.
class RelaxedCaptureScope {
public:
  explicit RelaxedCaptureScope(const Driver &driver)
      : driver(driver),
        exchanged(driver.exchangeCaptureMode(&mode) == kSuccess) {}
  ~RelaxedCaptureScope() {
    if (exchanged)
      driver.exchangeCaptureMode(&mode);
  }
  RelaxedCaptureScope(const RelaxedCaptureScope &) = delete;
  RelaxedCaptureScope &operator=(const RelaxedCaptureScope &) = delete;

private:
  const Driver &driver;
  Enum mode = kCaptureRelaxed;
  bool exchanged;
};

} // namespace fp8gemm::runtime::cuda

#endif // FP8GEMM_RUNTIME_CUDADRIVER_H
