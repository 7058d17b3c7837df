//===- CudaStream.cpp - Memory and timing for a tool on a GPU -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Runtime/CudaStream.h"

#include "fp8gemm/Runtime/Failure.h"

namespace fp8gemm::runtime {

Status CudaStream::create(std::shared_ptr<CudaDevice> device,
                          std::unique_ptr<CudaStream> &stream) {
  std::unique_ptr<CudaStream> created(new CudaStream(std::move(device)));
  const cuda::Driver &driver = created->driver;
  cuda::ContextScope context = created->device->makeCurrent();
  FP8GEMM_TRY(driver.check(
      driver.streamCreate(&created->stream, cuda::kStreamNonBlocking),
      "create a stream"));
  for (cuda::Event *event : {&created->start, &created->stop})
    FP8GEMM_TRY(driver.check(driver.eventCreate(event, 0), "create an event"));
  stream = std::move(created);
  return {};
}

CudaStream::~CudaStream() {
  if (!stream)
    return;
  cuda::ContextScope context = device->makeCurrent();
  driver.streamSynchronize(stream);
  destroyGraph();
  for (void *address : allocations)
    driver.memFree(address);
  for (cuda::Event event : {start, stop})
    if (event)
      driver.eventDestroy(event);
  driver.streamDestroy(stream);
}

void CudaStream::destroyGraph() {
  if (graph)
    driver.graphExecDestroy(graph);
  graph = nullptr;
}

Status CudaStream::allocate(size_t bytes, void *&address) {
  address = nullptr;
  if (bytes == 0)
    return {};
  cuda::ContextScope context = device->makeCurrent();
  if (cuda::Result result = driver.memAlloc(&address, bytes);
      result != cuda::kSuccess)
    return fail(StatusCode::DeviceError, "cannot allocate ", bytes,
                " bytes on ", device->name(), ": ", driver.explain(result));
  allocations.push_back(address);
  return {};
}

Status CudaStream::copyToDevice(void *destination, const void *source,
                                size_t bytes) {
  cuda::ContextScope context = device->makeCurrent();
  if (bytes != 0)
    FP8GEMM_TRY(
        driver.check(driver.memcpyHtoDAsync(destination, source, bytes, stream),
                     "copy to the GPU"));
  return synchronize();
}

Status CudaStream::copyToHost(void *destination, const void *source,
                              size_t bytes) {
  cuda::ContextScope context = device->makeCurrent();
  if (bytes != 0)
    FP8GEMM_TRY(driver.check(driver.memcpyDtoHAsync(destination,
                                                    const_cast<void *>(source),
                                                    bytes, stream),
                             "copy from the GPU"));
  return synchronize();
}

Status CudaStream::synchronize() {
  cuda::ContextScope context = device->makeCurrent();
  return driver.check(driver.streamSynchronize(stream),
                      "finish the GPU's work");
}

Status CudaStream::capture(const std::function<Status()> &enqueue) {
  cuda::ContextScope context = device->makeCurrent();
  destroyGraph();
  FP8GEMM_TRY(
      driver.check(driver.streamBeginCapture(stream, cuda::kCaptureThreadLocal),
                   "begin a graph capture"));
  Status status = enqueue();
  // The capture must end even after a failure, or the stream stays unusable.
  cuda::Graph captured = nullptr;
  cuda::Result result = driver.streamEndCapture(stream, &captured);
  if (status.ok())
    status = driver.check(result, "capture a graph");
  if (status.ok())
    status = driver.check(driver.graphInstantiate(&graph, captured, 0),
                          "instantiate a graph");
  if (captured)
    driver.graphDestroy(captured);
  return status;
}

Status CudaStream::timeReplay(double &microseconds) {
  if (!graph)
    return invalidArgument("no graph has been captured");
  cuda::ContextScope context = device->makeCurrent();
  FP8GEMM_TRY(
      driver.check(driver.eventRecord(start, stream), "record an event"));
  FP8GEMM_TRY(
      driver.check(driver.graphLaunch(graph, stream), "launch a graph"));
  FP8GEMM_TRY(
      driver.check(driver.eventRecord(stop, stream), "record an event"));
  FP8GEMM_TRY(synchronize());
  float milliseconds = 0;
  FP8GEMM_TRY(driver.check(driver.eventElapsedTime(&milliseconds, start, stop),
                           "read the GPU's clock"));
  microseconds = 1e3 * milliseconds;
  return {};
}

} // namespace fp8gemm::runtime
