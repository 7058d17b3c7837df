//===- Report.h - Why a kernel trapped --------------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_RUNTIME_REPORT_H
#define FP8GEMM_RUNTIME_REPORT_H

#include <cstdint>
#include <cstring>
#include <string>

namespace fp8gemm::runtime {

/// Host memory that a kernel fills in when it finds its input invalid, just
/// before it traps. The driver would say only that a launch failed.
struct alignas(16) Report {
  /// Empty unless a kernel has written one.
  std::string message() const {
    std::string result(text, strnlen(text, sizeof(text)));
    for (int64_t value : values)
      if (size_t at = result.find("{}"); at != std::string::npos)
        result.replace(at, 2, std::to_string(value));
    return result;
  }

  int64_t values[4] = {};
  /// Each `{}` stands for the next value.
  char text[224] = {};
};

} // namespace fp8gemm::runtime

#endif // FP8GEMM_RUNTIME_REPORT_H
