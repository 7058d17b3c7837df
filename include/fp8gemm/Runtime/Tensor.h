//===- Tensor.h - The arguments of a compiled function ----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_RUNTIME_TENSOR_H
#define FP8GEMM_RUNTIME_TENSOR_H

#include "fp8gemm-c/Runtime.h"

#include <cstdint>
#include <optional>
#include <string_view>

namespace fp8gemm::runtime {

/// The C API's own type, so that a call from C converts nothing.
using Tensor = Fp8gemmTensor;

constexpr int kMaxTensorRank = FP8GEMM_MAX_RANK;
constexpr int kMaxArguments = 512;

enum class ElementType : std::uint8_t {
  E4M3,
  E5M2,
  E8M0,
  BF16,
  F16,
  F32,
  I8,
  I32,
  I64
};

/// Takes MLIR's spelling, such as "f8E4M3FN".
std::optional<ElementType> parseElementType(std::string_view name);

constexpr int getElementBytes(ElementType type) {
  switch (type) {
  case ElementType::E4M3:
  case ElementType::E5M2:
  case ElementType::E8M0:
  case ElementType::I8:
    return 1;
  case ElementType::BF16:
  case ElementType::F16:
    return 2;
  case ElementType::I64:
    return 8;
  case ElementType::F32:
  case ElementType::I32:
    break;
  }
  return 4;
}

} // namespace fp8gemm::runtime

#endif // FP8GEMM_RUNTIME_TENSOR_H
