//===- GroupQueue.h - Work that is committed and awaited --------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_SIMULATOR_GROUPQUEUE_H
#define FP8GEMM_LIB_SIMULATOR_GROUPQUEUE_H

#include "Error.h"

#include <functional>
#include <vector>

namespace fp8gemm::sim {

/// Does what remains of an asynchronous operation.
using Completion = std::function<void()>;

/// Only a loop that never waits gets this far.
constexpr size_t kMaxInFlight = 1 << 16;

/// The operations behind a commit_group and wait_group pair. They complete as
/// late as they may, which is when they are awaited.
class GroupQueue {
public:
  void push(Completion completion) {
    if (size() == kMaxInFlight)
      fail("more than ", kMaxInFlight, " operations were never awaited");
    pending.push_back({committed, std::move(completion)});
  }
  void commit() { ++committed; }

  size_t size() const { return pending.size(); }
  uint64_t numIssued() const { return completed + size(); }
  uint64_t numCommitted() const { return committed; }
  /// How many groups `wait_group newest` awaits, counted from the first.
  uint64_t groupsBefore(uint64_t newest) const {
    return committed > newest ? committed - newest : 0;
  }

  /// Completes the first `count` groups that were ever committed.
  void completeGroups(uint64_t count) {
    size_t n = 0;
    while (n < size() && pending[n].group < count)
      ++n;
    completeOperations(completed + n);
  }

  /// Completes the first `count` operations that were ever issued.
  void completeOperations(uint64_t count) {
    auto end = pending.begin();
    for (; completed < count; ++completed, ++end)
      end->completion();
    pending.erase(pending.begin(), end);
  }

private:
  struct Operation {
    uint64_t group;
    Completion completion;
  };

  std::vector<Operation> pending;
  uint64_t committed = 0;
  uint64_t completed = 0;
};

} // namespace fp8gemm::sim

#endif // FP8GEMM_LIB_SIMULATOR_GROUPQUEUE_H
