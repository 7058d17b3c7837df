//===- LaunchDescription.h - How to call an image's kernels -----*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// The parsed form of docs/reference/launch-description.md.
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_RUNTIME_LAUNCHDESCRIPTION_H
#define FP8GEMM_RUNTIME_LAUNCHDESCRIPTION_H

#include "fp8gemm/Runtime/Device.h"
#include "fp8gemm/Runtime/Expression.h"

#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace fp8gemm::runtime {

constexpr int kLaunchDescriptionVersion = 2;
constexpr size_t kMaxDescriptionBytes = size_t(256) << 20;
constexpr size_t kMaxPreconditions = 65536;
constexpr size_t kMaxLaunches = 65536;

/// What every CUDA device with clusters allows.
constexpr int kMaxBlockThreads = 1024;
constexpr int kMaxClusterSize = 8;
constexpr int kMaxParameterBytes = 4096;

enum class Layout : std::uint8_t { Rows, Columns };

struct Argument {
  ElementType type = ElementType::F32;
  /// No value for a run-time size.
  std::vector<std::optional<int64_t>> shape;
  Layout layout = Layout::Rows;
  bool written = false;
  /// Kernels may read it before the previous kernel has ended.
  bool constant = false;
  /// An f32 of rank 0 in the host's memory, which kernels get by value.
  bool isNumber = false;
};

/// A tensor whose value the program holds. It lies by rows, without gaps.
struct Constant {
  Tensor tensor = {};
  int elementBytes = 1;
  /// Loading the program moves them to the device, at the tensor's address.
  std::string bytes;
};

struct Precondition {
  Expression holds;
  std::string message;
};

/// An integer or a pointer.
struct ScalarParameter {
  uint32_t bytes = 0;
  Expression value;
};

/// The value of an argument that is a number.
struct NumberParameter {
  size_t argument = 0;
};

/// The address of the device's `Report`.
struct ReportParameter {};

struct TensorMapParameter {
  Expression when;
  /// The fields that are the same in every call.
  TensorMapSpec spec;
  Expression address;
  std::vector<Expression> sizes;
  std::vector<Expression> byteStrides;
};

using Parameter = std::variant<ScalarParameter, NumberParameter,
                               ReportParameter, TensorMapParameter>;

struct Launch {
  /// An index into LaunchDescription::kernels.
  size_t kernel = 0;
  Expression when;
  Expression grid;
  uint32_t block = 1;
  uint32_t cluster = 1;
  uint32_t sharedBytes = 0;
  bool dependent = false;
  /// The most CTAs that the program's SM limit allows. The JSON has no such
  /// field.
  std::optional<int> smLimit;
  std::vector<Parameter> parameters;
};

struct Variant {
  Expression when;
  Expression workspaceBytes;
  /// Without what only saves time. If that is 0, a call may pass no workspace.
  Expression neededWorkspaceBytes;
  std::vector<Launch> launches;
};

struct FunctionDescription {
  std::string name;
  std::vector<Argument> arguments;
  /// Expressions name them as further arguments.
  std::vector<Constant> constants;
  Expression operations;
  std::vector<Precondition> preconditions;
  std::vector<Variant> variants;
};

struct KernelDescription {
  std::string symbol;
  /// The most that any of its launches asks for.
  uint32_t sharedBytes = 0;
};

struct LaunchDescription {
  std::string target;
  int computeCapability = 0;
  std::string imageHash;
  std::vector<FunctionDescription> functions;
  std::vector<KernelDescription> kernels;
};

/// Checks all that can be checked without the image and the device.
Status parseLaunchDescription(std::string_view json,
                              LaunchDescription &description);

/// The `image_hash` of a cubin or PTX text.
std::string hashImage(std::string_view image);

} // namespace fp8gemm::runtime

#endif // FP8GEMM_RUNTIME_LAUNCHDESCRIPTION_H
