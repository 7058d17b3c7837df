//===- Mbarrier.h - The state of one mbarrier -------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_SIMULATOR_MBARRIER_H
#define FP8GEMM_LIB_SIMULATOR_MBARRIER_H

#include "Error.h"
#include "History.h"

#include <cstdlib>

namespace fp8gemm::sim {

/// A phase ends when no arrival and no byte is pending.
class Mbarrier {
public:
  static constexpr uint32_t kBytes = 8;
  static constexpr int64_t kMaxCount = (1 << 20) - 1;

  explicit Mbarrier(int64_t count) : expected(count), pending(count) {
    if (count < 1 || count > kMaxCount)
      fail("an mbarrier's count must be from 1 to ", kMaxCount, ", not ",
           count);
  }

  /// The number of phases that have ended.
  uint64_t phase() const { return numPhases; }
  bool isUnused() const {
    return numPhases == 0 && pending == expected && pendingBytes == 0;
  }

  /// What a warp that sees a phase end may rely on.
  const History &ended() const { return beforeLastPhase; }
  /// Orders all that a warp has done so far before the end of this phase.
  void release(WarpHistory &history) { history.releaseTo(released); }

  void arrive(int64_t count) {
    if (count < 1 || count > pending)
      fail(count, " arrivals on an mbarrier that is ", describe());
    pending -= count;
    advance();
  }
  void expectArrival() { ++pending; }

  /// Bytes may land before they are expected, so the count can be negative.
  void expectBytes(int64_t bytes) {
    pendingBytes += bytes;
    if (std::abs(pendingBytes) > kMaxCount)
      fail("an mbarrier's byte count of ", pendingBytes, " is beyond ",
           kMaxCount);
    advance();
  }
  void completeBytes(int64_t bytes) { expectBytes(-bytes); }

  std::string describe() const {
    return concat("in phase ", numPhases, " with ", pending, " of ", expected,
                  " arrivals and ", pendingBytes, " bytes pending");
  }

private:
  void advance() {
    if (pending != 0 || pendingBytes != 0)
      return;
    ++numPhases;
    pending = expected;
    beforeLastPhase = released;
  }

  int64_t expected;
  int64_t pending;
  int64_t pendingBytes = 0;
  uint64_t numPhases = 0;
  History released, beforeLastPhase;
};

} // namespace fp8gemm::sim

#endif // FP8GEMM_LIB_SIMULATOR_MBARRIER_H
