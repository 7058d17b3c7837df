//===- Tensor.cpp - The arguments of a compiled function ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Runtime/Tensor.h"

#include <utility>

namespace fp8gemm::runtime {

std::optional<ElementType> parseElementType(std::string_view name) {
  static constexpr std::pair<std::string_view, ElementType> kTypes[] = {
      {"f8E4M3FN", ElementType::E4M3},  {"f8E5M2", ElementType::E5M2},
      {"f8E8M0FNU", ElementType::E8M0}, {"bf16", ElementType::BF16},
      {"f16", ElementType::F16},        {"f32", ElementType::F32},
      {"i8", ElementType::I8},          {"i32", ElementType::I32},
      {"i64", ElementType::I64}};
  for (auto [spelling, type] : kTypes)
    if (spelling == name)
      return type;
  return std::nullopt;
}

} // namespace fp8gemm::runtime
