//===- CudaDevice.h - A GPU behind the CUDA driver --------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_RUNTIME_CUDADEVICE_H
#define FP8GEMM_RUNTIME_CUDADEVICE_H

#include "fp8gemm/Runtime/CudaDriver.h"
#include "fp8gemm/Runtime/Device.h"
#include "fp8gemm/Runtime/TensorMapCache.h"

#include <memory>

namespace fp8gemm::runtime {

/// A GPU in its primary context, which PyTorch and the CUDA runtime use too.
/// Any thread may call it, and each call leaves the thread's context as it was.
/// It must outlive its modules.
class CudaDevice final : public Device {
public:
  /// Unavailable if there is no driver or no such GPU.
  static Status open(int ordinal, std::shared_ptr<CudaDevice> &device);

  ~CudaDevice() override;
  CudaDevice(const CudaDevice &) = delete;
  CudaDevice &operator=(const CudaDevice &) = delete;

  std::string name() const override { return deviceName; }
  int computeCapability() const override { return capability; }
  int smCount() const override { return numSms; }

  Status load(std::string_view image, std::unique_ptr<Module> &module) override;
  Status encodeTensorMap(const TensorMapSpec &spec, TensorMap &map) override;
  uint64_t reportAddress() const override { return report; }

  int ordinal() const { return number; }
  const cuda::Driver &driver() const { return api; }
  cuda::ContextScope makeCurrent() const { return {api, context}; }

private:
  explicit CudaDevice(const cuda::Driver &api) : api(api) {}

  Status initialize(int ordinal);

  const cuda::Driver &api;
  int number = 0;
  cuda::DeviceId id = 0;
  cuda::Context context = nullptr;
  std::string deviceName;
  int capability = 0;
  int numSms = 0;
  uint64_t report = 0;
  TensorMapCache tensorMaps;
};

} // namespace fp8gemm::runtime

#endif // FP8GEMM_RUNTIME_CUDADEVICE_H
