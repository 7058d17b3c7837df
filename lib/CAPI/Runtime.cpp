//===- Runtime.cpp - The C API of the runtime -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm-c/Runtime.h"

#include "fp8gemm/Runtime/CudaDevice.h"
#include "fp8gemm/Runtime/Failure.h"
#include "fp8gemm/Runtime/Program.h"
#include "fp8gemm/Runtime/Run.h"
#include "fp8gemm/Runtime/Simulator.h"

#include <exception>
#include <new>

using namespace fp8gemm::runtime;

static_assert(FP8GEMM_OK == int(StatusCode::Ok) &&
              FP8GEMM_INVALID_ARGUMENT == int(StatusCode::InvalidArgument) &&
              FP8GEMM_NO_VARIANT == int(StatusCode::NoVariant) &&
              FP8GEMM_UNAVAILABLE == int(StatusCode::Unavailable) &&
              FP8GEMM_DEVICE_ERROR == int(StatusCode::DeviceError));

struct Fp8gemmDevice {
  std::shared_ptr<Device> device;
};

static thread_local Status lastFailure;

/// Runs the body of an API function, and keeps exceptions from its C caller.
template <typename Body>
static Fp8gemmStatus guard(const Body &body) noexcept {
  try {
    Status status = body();
    if (status.ok())
      return FP8GEMM_OK;
    lastFailure = std::move(status);
  } catch (const std::bad_alloc &) {
    // Both messages are short enough to need no allocation.
    lastFailure = {StatusCode::DeviceError, "out of memory"};
  } catch (const std::exception &) {
    lastFailure = {StatusCode::DeviceError, "internal error"};
  }
  return static_cast<Fp8gemmStatus>(lastFailure.code());
}

static Status require(const void *pointer, const char *name) {
  return pointer ? Status() : invalidArgument("'", name, "' must not be null");
}

/// Clears an output, so that it holds nothing stale if the call fails.
template <typename T>
static Status clear(T *output, const char *name) {
  if (output)
    *output = T();
  return require(static_cast<const void *>(output), name);
}

static Status unwrap(Fp8gemmBytes bytes, const char *name,
                     std::string_view &text) {
  FP8GEMM_TRY(require(bytes.data, name));
  text = {bytes.data, bytes.size};
  return {};
}

static const Function *unwrap(const Fp8gemmFunction *function) {
  return reinterpret_cast<const Function *>(function);
}

static const Program *unwrap(const Fp8gemmProgram *program) {
  return reinterpret_cast<const Program *>(program);
}

const char *fp8gemmLastError() { return lastFailure.message().c_str(); }

Fp8gemmStatus fp8gemmDeviceOpenGpu(int32_t ordinal, Fp8gemmDevice **device) {
  return guard([&]() -> Status {
    FP8GEMM_TRY(clear(device, "device"));
    std::shared_ptr<CudaDevice> gpu;
    FP8GEMM_TRY(CudaDevice::open(ordinal, gpu));
    *device = new Fp8gemmDevice{std::move(gpu)};
    return {};
  });
}

Fp8gemmStatus fp8gemmDeviceOpenSimulator(int32_t computeCapability,
                                         int32_t smCount, uint64_t seed,
                                         Fp8gemmDevice **device) {
  return guard([&]() -> Status {
    FP8GEMM_TRY(clear(device, "device"));
    if (computeCapability < 10)
      return invalidArgument(
          "a compute capability is major * 10 + minor, such as 90, but got ",
          computeCapability);
    if (smCount < 1 || smCount > kMaxSmCount)
      return invalidArgument("the SM count must be from 1 to ", kMaxSmCount,
                             ", but is ", smCount);
    *device =
        new Fp8gemmDevice{createSimulator({computeCapability, smCount, seed})};
    return {};
  });
}

int32_t fp8gemmDeviceComputeCapability(const Fp8gemmDevice *device) {
  return device ? device->device->computeCapability() : 0;
}

int32_t fp8gemmDeviceSmCount(const Fp8gemmDevice *device) {
  return device ? device->device->smCount() : 0;
}

void fp8gemmDeviceDestroy(Fp8gemmDevice *device) { delete device; }

Fp8gemmStatus fp8gemmProgramLoad(Fp8gemmDevice *device, Fp8gemmBytes image,
                                 Fp8gemmBytes description,
                                 Fp8gemmProgram **program) {
  return fp8gemmProgramLoadWithSmLimit(device, image, description,
                                       Program::kNoSmLimit, program);
}

Fp8gemmStatus fp8gemmProgramLoadWithSmLimit(Fp8gemmDevice *device,
                                            Fp8gemmBytes image,
                                            Fp8gemmBytes description,
                                            int32_t smLimit,
                                            Fp8gemmProgram **program) {
  return guard([&]() -> Status {
    FP8GEMM_TRY(clear(program, "program"));
    FP8GEMM_TRY(require(device, "device"));
    std::string_view imageBytes, json;
    FP8GEMM_TRY(unwrap(image, "image", imageBytes));
    FP8GEMM_TRY(unwrap(description, "description", json));
    std::unique_ptr<Program> loaded;
    FP8GEMM_TRY(
        Program::load(device->device, imageBytes, json, loaded, smLimit));
    *program = reinterpret_cast<Fp8gemmProgram *>(loaded.release());
    return {};
  });
}

Fp8gemmStatus fp8gemmProgramFunction(const Fp8gemmProgram *program,
                                     const char *name,
                                     const Fp8gemmFunction **function) {
  return guard([&]() -> Status {
    FP8GEMM_TRY(clear(function, "function"));
    FP8GEMM_TRY(require(program, "program"));
    FP8GEMM_TRY(require(name, "name"));
    const Function *found = nullptr;
    FP8GEMM_TRY(unwrap(program)->getFunction(name, found));
    *function = reinterpret_cast<const Fp8gemmFunction *>(found);
    return {};
  });
}

void fp8gemmProgramDestroy(Fp8gemmProgram *program) { delete unwrap(program); }

Fp8gemmStatus fp8gemmWorkspaceBytes(const Fp8gemmFunction *function,
                                    const Fp8gemmTensor *arguments,
                                    size_t numArguments, size_t *bytes) {
  return guard([&]() -> Status {
    FP8GEMM_TRY(clear(bytes, "bytes"));
    FP8GEMM_TRY(require(function, "function"));
    return unwrap(function)->getWorkspaceBytes(arguments, numArguments, *bytes);
  });
}

Fp8gemmStatus fp8gemmLaunch(const Fp8gemmFunction *function,
                            const Fp8gemmTensor *arguments, size_t numArguments,
                            void *workspace, size_t workspaceBytes,
                            void *stream) {
  return guard([&]() -> Status {
    FP8GEMM_TRY(require(function, "function"));
    return unwrap(function)->launch(arguments, numArguments,
                                    {workspace, workspaceBytes}, stream);
  });
}

Fp8gemmStatus fp8gemmRun(const Fp8gemmFunction *function,
                         const Fp8gemmTensor *arguments, size_t numArguments) {
  return guard([&]() -> Status {
    FP8GEMM_TRY(require(function, "function"));
    return runAndWait(*unwrap(function), arguments, numArguments);
  });
}
