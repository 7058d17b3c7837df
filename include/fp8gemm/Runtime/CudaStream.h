//===- CudaStream.h - Memory and timing for a tool on a GPU -----*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_RUNTIME_CUDASTREAM_H
#define FP8GEMM_RUNTIME_CUDASTREAM_H

#include "fp8gemm/Runtime/CudaDevice.h"

#include <functional>
#include <memory>
#include <vector>

namespace fp8gemm::runtime {

/// A stream with the memory that its work uses, for callers that have no
/// framework to provide them. One thread uses it at a time.
class CudaStream {
public:
  static Status create(std::shared_ptr<CudaDevice> device,
                       std::unique_ptr<CudaStream> &stream);

  ~CudaStream();
  CudaStream(const CudaStream &) = delete;
  CudaStream &operator=(const CudaStream &) = delete;

  /// What Function::launch takes.
  void *handle() const { return stream; }

  /// The memory lives as long as the stream. No bytes give a null address.
  Status allocate(size_t bytes, void *&address);
  /// Copies run after the stream's earlier work, and return when they are done.
  Status copyToDevice(void *destination, const void *source, size_t bytes);
  Status copyToHost(void *destination, const void *source, size_t bytes);
  Status synchronize();

  /// Records what `enqueue` launches as a CUDA graph, in place of any earlier
  /// one.
  Status capture(const std::function<Status()> &enqueue);
  /// Runs the captured graph, and gives the time that the GPU took.
  Status timeReplay(double &microseconds);

private:
  explicit CudaStream(std::shared_ptr<CudaDevice> device)
      : device(std::move(device)), driver(this->device->driver()) {}

  void destroyGraph();

  std::shared_ptr<CudaDevice> device;
  const cuda::Driver &driver;
  cuda::Stream stream = nullptr;
  cuda::Event start = nullptr;
  cuda::Event stop = nullptr;
  cuda::GraphExec graph = nullptr;
  std::vector<void *> allocations;
};

} // namespace fp8gemm::runtime

#endif // FP8GEMM_RUNTIME_CUDASTREAM_H
