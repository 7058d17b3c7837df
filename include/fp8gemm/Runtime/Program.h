//===- Program.h - A loaded image and its functions -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_RUNTIME_PROGRAM_H
#define FP8GEMM_RUNTIME_PROGRAM_H

#include "fp8gemm/Runtime/Device.h"
#include "fp8gemm/Runtime/LaunchDescription.h"

#include <limits>
#include <memory>
#include <vector>

namespace fp8gemm::runtime {

class Program;

constexpr int kWorkspaceAlignment = 16;

/// NVIDIA's rules: an "a" target runs on its own chip alone; an "f" target or
/// a cubin also on later chips of its major version; other PTX on all later
/// ones.
bool runsOn(std::string_view target, int compiledFor, bool asCubin,
            int computeCapability);

/// Scratch memory on the device, which a call may overwrite.
struct Workspace {
  void *data = nullptr;
  size_t bytes = 0;
};

/// The launcher of one function. Several threads may use it at once.
class Function {
public:
  Function(const Program &program, const FunctionDescription &description)
      : program(program), function(description) {}

  const FunctionDescription &description() const { return function; }
  const Device &device() const;
  /// The description's `sm_count`: the device's, or the program's limit.
  int smCount() const;

  /// Of the addresses, only the alignment matters, and they may be null.
  Status getWorkspaceBytes(const Tensor *arguments, size_t numArguments,
                           size_t &bytes) const;

  /// Launches nothing unless all of the call is sound. When it succeeds, it
  /// has neither allocated nor synchronized.
  Status launch(const Tensor *arguments, size_t numArguments,
                Workspace workspace, void *stream) const;

  /// Puts the function's name in front of a failure's message.
  Status withName(Status status) const;

private:
  friend class BoundFunction;

  /// The part of a call that follows its checks.
  Status enqueue(const Variant &variant, const Tensor *arguments,
                 Workspace workspace, const MemoryRegion *regions,
                 size_t numRegions, void *stream) const;
  Status run(const Tensor *arguments, size_t numArguments, Workspace workspace,
             void *stream) const;

  const Program &program;
  const FunctionDescription &function;
};

/// A cubin or PTX text on a device, which it keeps open.
class Program {
public:
  static constexpr int kNoSmLimit = std::numeric_limits<int>::max();

  /// Persistent and clustered kernels occupy at most `smLimit` SMs.
  static Status load(std::shared_ptr<Device> device, std::string_view image,
                     std::string_view description,
                     std::unique_ptr<Program> &program,
                     int smLimit = kNoSmLimit);

  Program(const Program &) = delete;
  Program &operator=(const Program &) = delete;

  /// The function lives as long as the program.
  Status getFunction(std::string_view name, const Function *&function) const;

private:
  friend class Function;

  Program() = default;

  std::shared_ptr<Device> device;
  int smLimit = kNoSmLimit;
  std::unique_ptr<Module> module;
  LaunchDescription description;
  /// In the order of `description.kernels`.
  std::vector<Module::Kernel> kernels;
  std::vector<Function> functions;
};

} // namespace fp8gemm::runtime

#endif // FP8GEMM_RUNTIME_PROGRAM_H
