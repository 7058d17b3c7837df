//===- Failure.h - Build a failed Status from parts -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_RUNTIME_FAILURE_H
#define FP8GEMM_RUNTIME_FAILURE_H

#include "fp8gemm/Runtime/Status.h"

#include <locale>
#include <sstream>

namespace fp8gemm::runtime {

/// A failure whose message is `parts`, printed one after another.
template <typename... Parts>
[[gnu::cold, gnu::noinline]] Status fail(StatusCode code,
                                         const Parts &...parts) {
  std::ostringstream message;
  message.imbue(std::locale::classic());
  (message << ... << parts);
  return {code, message.str()};
}

template <typename... Parts>
Status invalidArgument(const Parts &...parts) {
  return fail(StatusCode::InvalidArgument, parts...);
}

} // namespace fp8gemm::runtime

/// Returns from the calling function if the Status is a failure.
#define FP8GEMM_TRY(...)                                                       \
  do {                                                                         \
    if (::fp8gemm::runtime::Status tried = (__VA_ARGS__); !tried.ok())         \
      return tried;                                                            \
  } while (false)

#endif // FP8GEMM_RUNTIME_FAILURE_H
