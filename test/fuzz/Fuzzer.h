//===- Fuzzer.h - What each fuzzer defines ----------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_TEST_FUZZ_FUZZER_H
#define FP8GEMM_TEST_FUZZ_FUZZER_H

#include <cstdlib>
#include <iostream>
#include <string_view>

namespace fp8gemm::fuzz {

/// Returns whether the input was accepted. A crash is the only failure.
bool tryInput(std::string_view input);

inline void require(bool holds, std::string_view claim) {
  if (holds)
    return;
  std::cerr << "it is not true that " << claim << '\n';
  std::abort();
}

} // namespace fp8gemm::fuzz

#endif // FP8GEMM_TEST_FUZZ_FUZZER_H
