//===- OlderGlibc.cpp - What glibc has only since 2.36 --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include <cstdint>
#include <sys/random.h>

/// LLVM and libstdc++ call it if it was there when they were built. With this
/// one, which is not exported, our libraries load on glibc 2.34.
extern "C" uint32_t arc4random() {
  uint32_t bits = 0;
  // A request this small is never cut short, except by a signal during boot.
  getrandom(&bits, sizeof(bits), 0);
  return bits;
}
