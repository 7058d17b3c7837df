//===- GpuReport.cpp - The report that kernels on a GPU write -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "GpuReport.h"

#include "fp8gemm/Runtime/Report.h"

#include <atomic>
#include <cstdio>
#include <unistd.h>

namespace fp8gemm::runtime::cuda {

namespace {
/// The driver pins whole pages, which may be as large as this.
struct alignas(65536) Page {
  Report report;
};
} // namespace

/// Never freed, since a kernel may write it at any time.
static Report &getReport() {
  static Page *const page = new Page;
  return page->report;
}

/// A forked child may not have the pinned page.
static std::atomic<pid_t> owner = 0;

std::string readReport() {
  return owner == getpid() ? getReport().message() : "";
}

static void printReport() {
  if (std::string message = readReport(); !message.empty())
    std::fprintf(stderr, "fp8gemm: a device-side assertion failed: %s\n",
                 message.c_str());
}

uint64_t mapReport(const Driver &driver) {
  if (owner.exchange(getpid()) == 0)
    std::atexit(printReport);
  RelaxedCaptureScope relaxed(driver);
  // This fails harmlessly if another device has registered it for all.
  driver.memHostRegister(&getReport(), sizeof(Report),
                         kHostPortable | kHostDeviceMap);
  DevicePointer address = nullptr;
  driver.memHostGetDevicePointer(&address, &getReport(), /*flags=*/0);
  return reinterpret_cast<uintptr_t>(address);
}

} // namespace fp8gemm::runtime::cuda
