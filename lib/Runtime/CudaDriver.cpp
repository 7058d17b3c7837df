//===- CudaDriver.cpp - The CUDA driver, loaded at run time ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Runtime/CudaDriver.h"

#include "GpuReport.h"
#include "fp8gemm/Runtime/Failure.h"

#include <dlfcn.h>

namespace fp8gemm::runtime::cuda {

template <typename Pointer>
static bool bind(void *library, const char *symbol, Pointer &function) {
  function = reinterpret_cast<Pointer>(dlsym(library, symbol));
  return function != nullptr;
}

/// Never closed: the driver's threads outlive any use that we make of it.
static void *openLibrary() {
  return dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
}

int findDriverVersion() {
  void *library = openLibrary();
  Result (*getVersion)(int *) = nullptr;
  int version = 0;
  if (!library || !bind(library, "cuDriverGetVersion", getVersion) ||
      getVersion(&version) != kSuccess)
    return 0;
  return version / 1000 * 10 + version % 1000 / 10;
}

static Status load(Driver &driver) {
  void *library = openLibrary();
  if (!library)
    return fail(StatusCode::Unavailable,
                "cannot load the CUDA driver: ", dlerror());

  const char *missing = nullptr;
#define FP8GEMM_BIND(member, symbol, ...)                                      \
  if (!bind(library, #symbol, driver.member))                                  \
    missing = #symbol;
  FP8GEMM_CUDA_FUNCTIONS(FP8GEMM_BIND)
#undef FP8GEMM_BIND
  if (missing)
    return fail(StatusCode::Unavailable, "the CUDA driver lacks ", missing,
                "; it must support CUDA 12.0 or newer");
  bind(library, "cuFuncLoad", driver.funcLoad);

  if (Result result = driver.init(0); result != kSuccess)
    return fail(StatusCode::Unavailable,
                "cannot start the CUDA driver: ", driver.explain(result));
  return {};
}

Status Driver::get(const Driver *&driver) {
  static Driver instance;
  static const Status status = load(instance);
  if (status.ok())
    driver = &instance;
  return status;
}

std::string Driver::explain(Result result) const {
  const char *name = nullptr, *text = nullptr;
  if (getErrorName(result, &name) != kSuccess ||
      getErrorString(result, &text) != kSuccess)
    return "CUDA error " + std::to_string(result);
  std::string report = readReport();
  return std::string(text) + " (" + name + ")" +
         (report.empty() ? "" : ", after a kernel found " + report);
}

} // namespace fp8gemm::runtime::cuda
