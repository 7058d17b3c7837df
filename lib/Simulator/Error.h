//===- Error.h - How the simulator abandons a load or a launch --*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_SIMULATOR_ERROR_H
#define FP8GEMM_LIB_SIMULATOR_ERROR_H

#include <cstdint>
#include <ostream>
#include <sstream>
#include <stdexcept>
#include <string>

namespace fp8gemm::sim {

/// Unwinds to the public interface, which turns it into a Status.
class Error : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// Prints as hexadecimal in a message.
struct Hex {
  uint64_t value;
};

inline std::ostream &operator<<(std::ostream &os, Hex hex) {
  return os << "0x" << std::hex << hex.value << std::dec;
}

template <typename... Parts>
std::string concat(const Parts &...parts) {
  std::ostringstream os;
  os.imbue(std::locale::classic());
  (os << ... << parts);
  return os.str();
}

template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const Parts &...parts) {
  throw Error(concat(parts...));
}

} // namespace fp8gemm::sim

#endif // FP8GEMM_LIB_SIMULATOR_ERROR_H
