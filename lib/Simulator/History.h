//===- History.h - What is known to have happened before --------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A proxy fence orders two accesses only if it lies on a chain of barriers from
// the first to the second, and so does `griddepcontrol.wait` a kernel and an
// access. Vector clocks follow those chains, so a missing fence or wait is
// found whichever warp happened to run first.
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_SIMULATOR_HISTORY_H
#define FP8GEMM_LIB_SIMULATOR_HISTORY_H

#include "Addresses.h"

#include <string>
#include <vector>

namespace fp8gemm::sim {

/// What happens before a point of a warp's run, or before a barrier's end.
class History {
public:
  /// Makes all that precedes `other` precede this too.
  void include(const History &other);

  bool followsPreviousKernel() const { return hasAwaitedKernel; }
  /// Whether a proxy fence for `space` has followed what `warp` did at `time`.
  bool isFenced(Space space, unsigned warp, uint32_t time) const {
    return warp < warps.size() && time <= warps[warp].fenced(space);
  }

protected:
  /// The latest times of one warp that are known, and that are fenced.
  struct Times {
    uint32_t known = 0, sharedFenced = 0, globalFenced = 0;

    uint32_t fenced(Space space) const {
      return space == Space::Global ? globalFenced : sharedFenced;
    }
  };

  /// By their index in the cluster.
  std::vector<Times> warps;
  bool hasAwaitedKernel = false;
};

/// A warp's history. Its time advances with each release and each fence.
class WarpHistory : public History {
public:
  WarpHistory(unsigned warp, unsigned warpsInCluster);

  unsigned warp() const { return own; }
  uint32_t time() const { return warps[own].known; }

  void releaseTo(History &barrier);
  void awaitPreviousKernel() { hasAwaitedKernel = true; }
  /// `fence.proxy.async`, for the shared memory of `count` warps from `first`.
  void fenceShared(unsigned first, unsigned count);
  void fenceGlobal();

private:
  unsigned own;
};

/// Who makes an access.
struct Accessor {
  const WarpHistory *history;
  unsigned line;
};

/// The latest generic read and write of each warp, for some piece of memory.
class GenericAccesses {
public:
  void record(Access kind, Accessor who);
  void clear() { entries.clear(); }

  /// Why `who` may not yet make an access of this kind through the async proxy;
  /// empty if it may.
  std::string findMissingFence(Space space, Access kind, Accessor who) const;

private:
  struct Entry {
    uint16_t warp;
    Access kind;
    uint32_t time;
    unsigned line;
  };

  std::vector<Entry> entries;
};

} // namespace fp8gemm::sim

#endif // FP8GEMM_LIB_SIMULATOR_HISTORY_H
