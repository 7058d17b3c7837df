//===- Status.h - How the runtime reports failure ---------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_RUNTIME_STATUS_H
#define FP8GEMM_RUNTIME_STATUS_H

#include <cstdint>
#include <string>
#include <utility>

namespace fp8gemm::runtime {

/// The values are those of Fp8gemmStatus in the C API.
enum class StatusCode : std::uint8_t {
  Ok = 0,
  /// The caller's input is wrong, and nothing was launched.
  InvalidArgument = 1,
  /// The program was compiled for other sizes only.
  NoVariant = 2,
  /// There is no driver, no such device or no ptxas.
  Unavailable = 3,
  /// The device refused or failed.
  DeviceError = 4,
};

/// Success, which allocates nothing, or a failure with a message for the user.
class [[nodiscard]] Status {
public:
  Status() = default;
  Status(StatusCode code, std::string message)
      : statusCode(code), text(std::move(message)) {}

  bool ok() const { return statusCode == StatusCode::Ok; }
  StatusCode code() const { return statusCode; }
  const std::string &message() const { return text; }

private:
  StatusCode statusCode = StatusCode::Ok;
  std::string text;
};

} // namespace fp8gemm::runtime

#endif // FP8GEMM_RUNTIME_STATUS_H
