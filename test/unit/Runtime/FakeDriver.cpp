//===- FakeDriver.cpp - A libcuda.so.1 that records its calls -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "FakeDriver.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <utility>

using namespace fp8gemm::runtime;
using namespace fp8gemm::runtime::cuda;

// Numbers here are written out from the driver's documentation, so that they
// check the runtime's named constants.
static constexpr Result kInvalidValue = 1;
static constexpr Result kInvalidContext = 201;
static constexpr Result kCaptureUnsupported = 900;

static test::FakeDriver state;
static char primaryContexts[2];
static char anyObject;
static float clockMilliseconds = 0;
static thread_local Context contextStack[8];
static thread_local int contextDepth = 0;
static thread_local Enum captureMode = 0;

test::FakeDriver &test::getFakeDriver() { return state; }
Context test::getPrimaryContext(int ordinal) {
  return reinterpret_cast<Context>(&primaryContexts[ordinal]);
}
Context test::getCurrentContext() { return contextStack[contextDepth]; }
Enum test::getCaptureMode() { return captureMode; }

static Result enter(std::string_view function) {
  if (!test::getCurrentContext())
    return kInvalidContext;
  return function == state.failing ? kInvalidValue : kSuccess;
}

static Result enterOutsideCapture(std::string_view function) {
  return state.capturing && captureMode != 2 ? kCaptureUnsupported
                                             : enter(function);
}

template <typename Handle>
static Result create(Result result, Handle *handle,
                     size_t bytes = sizeof(float)) {
  if (result == kSuccess) {
    *handle = static_cast<Handle>(std::calloc(bytes, 1));
    ++state.liveObjects;
  }
  return result;
}

static Result destroy(Result result, void *handle) {
  if (result == kSuccess) {
    std::free(handle);
    --state.liveObjects;
  }
  return result;
}

// The names are the driver's.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
#define DECLARE(member, symbol, ...)                                           \
  [[gnu::visibility("default")]] Result symbol(__VA_ARGS__);
FP8GEMM_CUDA_FUNCTIONS(DECLARE)
DECLARE(funcLoad, cuFuncLoad, FunctionHandle)
DECLARE(driverGetVersion, cuDriverGetVersion, int *)
#undef DECLARE
}

Result cuGetErrorName(Result result, const char **name) {
  *name = "CUDA_ERROR_INVALID_VALUE";
  return result == kInvalidValue ? kSuccess : kInvalidValue;
}

Result cuGetErrorString(Result result, const char **text) {
  *text = "invalid argument";
  return result == kInvalidValue ? kSuccess : kInvalidValue;
}

Result cuInit(unsigned flags) { return flags == 0 ? kSuccess : kInvalidValue; }

/// The variable serves the tests that run a tool.
Result cuDriverGetVersion(int *version) {
  const char *given = std::getenv("FAKE_CUDA_VERSION");
  *version = given ? static_cast<int>(std::strtol(given, nullptr, 10)) : 12040;
  return kSuccess;
}

Result cuDeviceGetCount(int *count) {
  *count = std::size(primaryContexts);
  return kSuccess;
}

Result cuDeviceGet(DeviceId *device, int ordinal) {
  *device = ordinal;
  return kSuccess;
}

Result cuDeviceGetName(char *name, int size, DeviceId device) {
  std::snprintf(name, size, "Fake GPU %d", device);
  return kSuccess;
}

Result cuDeviceGetAttribute(int *value, Enum attribute, DeviceId) {
  for (auto [known, answer] : {std::pair(16, 132), {75, 9}, {76, 0}}) {
    if (attribute == known) {
      *value = answer;
      return kSuccess;
    }
  }
  return kInvalidValue;
}

Result cuDevicePrimaryCtxRetain(Context *context, DeviceId device) {
  *context = test::getPrimaryContext(device);
  ++state.liveObjects;
  return kSuccess;
}

Result cuDevicePrimaryCtxRelease_v2(DeviceId) {
  return destroy(kSuccess, nullptr);
}

Result cuCtxGetCurrent(Context *context) {
  *context = test::getCurrentContext();
  return kSuccess;
}

Result cuCtxPushCurrent_v2(Context context) {
  contextStack[++contextDepth] = context;
  return kSuccess;
}

Result cuCtxPopCurrent_v2(Context *context) {
  *context = contextStack[contextDepth--];
  return kSuccess;
}

Result cuThreadExchangeStreamCaptureMode(Enum *mode) {
  std::swap(*mode, captureMode);
  return kSuccess;
}

Result cuModuleLoadDataEx(ModuleHandle *module, const void *image,
                          unsigned numOptions, Enum *options, void **values) {
  std::snprintf(state.image, sizeof(state.image), "%s",
                static_cast<const char *>(image));
  Result result =
      state.loadResult ? state.loadResult : enterOutsideCapture(__func__);
  if (result != kSuccess && numOptions == 2 && options[0] == 5 &&
      options[1] == 6)
    std::snprintf(static_cast<char *>(values[0]),
                  reinterpret_cast<size_t>(values[1]), "the JIT's log");
  return create(result, module);
}

Result cuModuleUnload(ModuleHandle module) {
  return destroy(enterOutsideCapture(__func__), module);
}

Result cuModuleGetFunction(FunctionHandle *function, ModuleHandle,
                           const char *) {
  *function = reinterpret_cast<FunctionHandle>(&anyObject);
  return enterOutsideCapture(__func__);
}

Result cuFuncLoad(FunctionHandle) {
  ++state.loadedFunctions;
  return enterOutsideCapture(__func__);
}

Result cuFuncSetAttribute(FunctionHandle, Enum attribute, int value) {
  if (attribute == 8)
    state.maxSharedBytes = std::max(state.maxSharedBytes, value);
  return enter(__func__);
}

Result cuTensorMapEncodeTiled(void *map, Enum type, uint32_t rank,
                              void *address, const uint64_t *sizes,
                              const uint64_t *strides, const uint32_t *box,
                              const uint32_t *steps, Enum interleave,
                              Enum swizzle, Enum promotion, Enum fill) {
  if (rank < 2 || reinterpret_cast<uintptr_t>(map) % 64 != 0)
    return kInvalidValue;
  ++state.encodedMaps;
  const uint64_t contents[] = {reinterpret_cast<uintptr_t>(address), sizes[0],
                               sizes[1], strides[0]};
  std::memcpy(map, contents, sizeof(contents));
  state.mapAddress = address;
  state.mapEnums = {type, interleave, swizzle, promotion, fill};
  state.mapNumbers = {sizes[0], sizes[1], strides[0], box[0],
                      box[1],   steps[0], steps[1]};
  return enter(__func__);
}

Result cuLaunchKernelEx(const KernelLaunch *launch, FunctionHandle,
                        void **parameters, void **) {
  if (Result result = enter(__func__))
    return result;
  ++(state.capturing ? state.capturedLaunches : state.launches);
  state.launch = *launch;
  state.launchContext = test::getCurrentContext();
  std::copy_n(launch->attributes, launch->numAttributes, state.attributes);
  std::memcpy(&state.firstParameter, parameters[0], sizeof(int32_t));
  if (state.kernel)
    state.kernel(parameters);
  return kSuccess;
}

Result cuMemHostRegister_v2(void *, size_t, unsigned flags) {
  return flags == 3 ? enterOutsideCapture(__func__) : kInvalidValue;
}

Result cuMemHostGetDevicePointer_v2(DevicePointer *address, void *host,
                                    unsigned) {
  *address = host;
  return enter(__func__);
}

Result cuMemAlloc_v2(DevicePointer *address, size_t bytes) {
  Result result = create(bytes ? enterOutsideCapture(__func__) : kInvalidValue,
                         address, bytes);
  if (result == kSuccess)
    state.allocations[static_cast<char *>(*address)] = {
        bytes, test::getCurrentContext() == test::getPrimaryContext(1)};
  return result;
}

Result cuPointerGetAttributes(unsigned count, Enum *attributes, void **values,
                              DevicePointer address) {
  int type = 0, ordinal = -2;
  for (auto &[start, allocation] : state.allocations) {
    if (start <= address && address < start + allocation.first) {
      type = 2;
      ordinal = allocation.second;
    }
  }
  std::map<Enum, int> answers = {{2, type}, {8, 0}, {9, ordinal}};
  for (unsigned i = 0; i < count; ++i)
    *static_cast<int *>(values[i]) = answers.at(attributes[i]);
  return enter(__func__);
}

Result cuMemFree_v2(DevicePointer address) {
  state.allocations.erase(static_cast<char *>(address));
  return destroy(enterOutsideCapture(__func__), address);
}

Result cuMemcpyHtoDAsync_v2(DevicePointer to, const void *from, size_t bytes,
                            Stream) {
  std::memcpy(to, from, bytes);
  return enter(__func__);
}

Result cuMemcpyDtoHAsync_v2(void *to, DevicePointer from, size_t bytes,
                            Stream) {
  std::memcpy(to, from, bytes);
  return enter(__func__);
}

Result cuStreamCreate(Stream *stream, unsigned) {
  return create(enter(__func__), stream);
}

Result cuStreamDestroy_v2(Stream stream) {
  return destroy(enter(__func__), stream);
}

Result cuStreamSynchronize(Stream) {
  return state.capturing ? kCaptureUnsupported : enter(__func__);
}

Result cuStreamBeginCapture_v2(Stream, Enum) {
  state.capturing = true;
  state.capturedLaunches = 0;
  return enter(__func__);
}

Result cuStreamEndCapture(Stream, Graph *graph) {
  state.capturing = false;
  return create(enter(__func__), graph);
}

Result cuGraphInstantiateWithFlags(GraphExec *executable, Graph,
                                   unsigned long long) {
  return create(enter(__func__), executable);
}

Result cuGraphLaunch(GraphExec, Stream) {
  clockMilliseconds +=
      state.capturedLaunches * test::kFakeMillisecondsPerLaunch;
  return enter(__func__);
}

Result cuGraphDestroy(Graph graph) { return destroy(enter(__func__), graph); }

Result cuGraphExecDestroy(GraphExec executable) {
  return destroy(enter(__func__), executable);
}

Result cuEventCreate(Event *event, unsigned) {
  return create(enter(__func__), event);
}

Result cuEventDestroy_v2(Event event) {
  return destroy(enter(__func__), event);
}

Result cuEventRecord(Event event, Stream) {
  *reinterpret_cast<float *>(event) = clockMilliseconds;
  return enter(__func__);
}

Result cuEventElapsedTime(float *milliseconds, Event start, Event stop) {
  *milliseconds =
      *reinterpret_cast<float *>(stop) - *reinterpret_cast<float *>(start);
  return enter(__func__);
}
// NOLINTEND(readability-identifier-naming)
