//===- TorchApi.h - What the library uses of PyTorch ------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// This is only the stable C interface of PyTorch 2.7, in aoti_torch/c/shim.h,
// and is found in the process. A function that can fail gives 0 for success.
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_CAPI_TORCHAPI_H
#define FP8GEMM_LIB_CAPI_TORCHAPI_H

#include "PythonApi.h"

namespace fp8gemm::python {

struct Torch {
  Symbol find(const char *name) { return {library, name, isComplete}; }

  void *library = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
  bool isComplete = true;
  bool (*isGradEnabled)() = find("aoti_torch_grad_mode_is_enabled");
  int32_t (*cpu)() = find("aoti_torch_device_type_cpu");
  int32_t (*cuda)() = find("aoti_torch_device_type_cuda");
  int32_t (*uint8)() = find("aoti_torch_dtype_uint8");
  int32_t (*allocate)(int64_t rank, const int64_t *sizes,
                      const int64_t *strides, int32_t dtype, int32_t deviceType,
                      int32_t deviceIndex,
                      void **tensor) = find("aoti_torch_empty_strided");
  int32_t (*getAddress)(void *tensor,
                        void **address) = find("aoti_torch_get_data_ptr");
  int32_t (*free)(void *tensor) = find("aoti_torch_delete_tensor_object");
};

struct TorchCuda {
  Symbol find(const char *name) { return {library, name, isComplete}; }

  void *library = dlopen("libtorch_cuda.so", RTLD_LAZY | RTLD_NOLOAD);
  bool isComplete = true;
  int32_t (*getStream)(int32_t gpu, void **stream) =
      find("aoti_torch_get_current_cuda_stream");
};

inline const Torch &torch() {
  static const Torch functions;
  return functions;
}

inline const TorchCuda &torchCuda() {
  static const TorchCuda functions;
  return functions;
}

} // namespace fp8gemm::python

#endif // FP8GEMM_LIB_CAPI_TORCHAPI_H
