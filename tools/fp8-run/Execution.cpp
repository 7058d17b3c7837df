//===- Execution.cpp - Run a function on matrices from the host -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Execution.h"

#include "fp8gemm/Runtime/Failure.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <thread>
#include <unistd.h>

using namespace fp8gemm::runtime;

namespace fp8gemm::run {

/// Several times the L2 cache of any GPU so far.
static constexpr double kRotatedBytes = 200e6;
static constexpr double kMaxCopies = 64;
static constexpr double kGraphMicroseconds = 2000;
static constexpr double kMinGraphCalls = 2;
static constexpr double kMaxGraphCalls = 128;
static constexpr size_t kTimedReplays = 9;
/// A GPU under steady load lowers its clock.
static constexpr std::chrono::milliseconds kIdleBeforeReplay(20);

double Execution::countBytes() const {
  double bytes = 0;
  for (const Matrix &matrix : arguments)
    bytes += static_cast<double>(matrix.getByteSize());
  return bytes;
}

std::vector<Matrix> Execution::copyOutputs() const {
  std::vector<Matrix> outputs;
  outputs.reserve(outputIndices.size());
  for (size_t index : outputIndices)
    outputs.push_back(arguments[index]);
  return outputs;
}

Status Execution::sizeWorkspace(Call &call) const {
  return function.getWorkspaceBytes(call.tensors.data(), call.tensors.size(),
                                    call.workspace.bytes);
}

Status Execution::launch(const Call &call, void *stream) const {
  return function.launch(call.tensors.data(), call.tensors.size(),
                         call.workspace, stream);
}

Status Execution::check() const {
  Call call;
  for (const Matrix &matrix : arguments)
    call.tensors.push_back(matrix.getArgument());
  FP8GEMM_TRY(sizeWorkspace(call));

  // An output is held twice: before the call and after it.
  double needed = countBytes() + static_cast<double>(call.workspace.bytes);
  for (size_t index : outputIndices)
    needed += static_cast<double>(arguments[index].getByteSize());
  double memory = static_cast<double>(sysconf(_SC_PHYS_PAGES)) *
                  static_cast<double>(sysconf(_SC_PAGESIZE));
  if (needed > memory / 2)
    return invalidArgument(function.description().name, ": its data needs ",
                           std::llround(needed / 1e6),
                           " MB, and the limit is half of the host's ",
                           std::llround(memory / 1e6), " MB");
  return {};
}

Status Execution::simulate(std::vector<Matrix> &outputs) const {
  outputs = copyOutputs();
  Call call;
  for (const Matrix &matrix : arguments) {
    // The simulator refuses a write to any argument but the outputs.
    call.tensors.push_back(matrix.getArgument());
    call.tensors.back().data = const_cast<uint8_t *>(matrix.bytes.data());
  }
  for (size_t i = 0; i < outputs.size(); ++i)
    call.tensors[outputIndices[i]].data = outputs[i].bytes.data();

  FP8GEMM_TRY(sizeWorkspace(call));
  // All ones is NaN in every type, so reading it before it is written shows.
  std::vector<uint8_t> workspace(call.workspace.bytes, 0xff);
  call.workspace.data = workspace.data();
  return launch(call, nullptr);
}

Status Execution::upload(CudaStream &stream, Call &call) const {
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Matrix &matrix = arguments[i];
    Tensor &tensor = call.tensors.emplace_back(matrix.getArgument());
    if (function.description().arguments[i].isNumber) {
      tensor.data = const_cast<uint8_t *>(matrix.bytes.data());
      continue;
    }
    FP8GEMM_TRY(stream.allocate(matrix.bytes.size(), tensor.data));
    FP8GEMM_TRY(stream.copyToDevice(tensor.data, matrix.bytes.data(),
                                    matrix.bytes.size()));
  }
  FP8GEMM_TRY(sizeWorkspace(call));
  return stream.allocate(call.workspace.bytes, call.workspace.data);
}

Status Execution::run(CudaStream &stream, std::vector<Matrix> &outputs) const {
  outputs = copyOutputs();
  Call call;
  FP8GEMM_TRY(upload(stream, call));
  FP8GEMM_TRY(launch(call, stream.handle()));
  FP8GEMM_TRY(stream.synchronize());
  for (size_t i = 0; i < outputs.size(); ++i)
    FP8GEMM_TRY(stream.copyToHost(outputs[i].bytes.data(),
                                  call.tensors[outputIndices[i]].data,
                                  outputs[i].bytes.size()));
  return {};
}

Status Execution::capture(CudaStream &stream, const std::vector<Call> &calls,
                          size_t count) const {
  FP8GEMM_TRY(stream.capture([&]() -> Status {
    for (size_t i = 0; i < count; ++i)
      FP8GEMM_TRY(launch(calls[i % calls.size()], stream.handle()));
    return {};
  }));
  // The first replay also uploads the graph.
  double discarded = 0;
  return stream.timeReplay(discarded);
}

Status Execution::time(CudaStream &stream, double &microseconds) const {
  std::vector<Call> calls(static_cast<size_t>(
      std::min(std::floor(kRotatedBytes / countBytes()) + 1, kMaxCopies)));
  for (Call &call : calls)
    FP8GEMM_TRY(upload(stream, call));

  constexpr size_t kTrialCalls = 4;
  double trial = 0;
  FP8GEMM_TRY(capture(stream, calls, kTrialCalls));
  FP8GEMM_TRY(stream.timeReplay(trial));
  double count =
      std::clamp(std::round(kGraphMicroseconds * kTrialCalls / trial),
                 kMinGraphCalls, kMaxGraphCalls);
  FP8GEMM_TRY(capture(stream, calls, static_cast<size_t>(count)));

  std::array<double, kTimedReplays> replays = {};
  for (double &replay : replays) {
    std::this_thread::sleep_for(kIdleBeforeReplay);
    FP8GEMM_TRY(stream.timeReplay(replay));
  }
  std::sort(replays.begin(), replays.end());
  microseconds = replays[kTimedReplays / 2] / count;
  return {};
}

} // namespace fp8gemm::run
