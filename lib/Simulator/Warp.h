//===- Warp.h - 32 threads, and where each of them is -----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Lanes at the same instruction form a path and execute together. A branch
// splits a path, and paths merge when they meet. The earliest path runs first,
// which usually reconverges at once, but nothing depends on that: an
// instruction that needs other lanes parks until they come.
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_SIMULATOR_WARP_H
#define FP8GEMM_LIB_SIMULATOR_WARP_H

#include "AsyncRegisters.h"
#include "GroupQueue.h"
#include "Kernel.h"
#include "SharedMemory.h"

namespace fp8gemm::sim {

class Cta;

/// Ends the sentence "warp 3 waits ..." in the report of a deadlock.
using WaitReason = std::function<std::string()>;

/// One thread's asynchronous work.
struct CopyQueues {
  /// cp.async
  GroupQueue copies;
  /// The two halves of each bulk store.
  GroupQueue bulkReads, bulkWrites;
  /// tcgen05.mma, tcgen05.cp and the arrivals of tcgen05.commit.
  GroupQueue tensorCore;
};

class Warp {
public:
  /// `rows` is room for the kernel's registers.
  Warp(Cta &cta, unsigned index, Row *rows);

  // For the scheduler.

  bool canRun() const;
  /// Executes up to `budget` instructions. `choice` picks the first path, so
  /// that one which spins cannot starve the others.
  void run(unsigned budget, uint64_t choice);
  /// Lets parked lanes try their instruction again.
  void wake();
  /// A line for each path that has not exited.
  std::string describePaths() const;

  // For instructions.

  LaneMask liveLanes() const { return live; }
  const Instruction &instruction() const { return kernel.instructions[pc]; }
  Accessor accessor() const { return {&history, instruction().line}; }
  /// The start of a message about an instruction of this warp.
  std::string locate(const Instruction &instruction) const;

  void jump(LaneMask lanes, uint32_t target);
  void exit(LaneMask lanes);
  /// Holds lanes at this instruction, which they execute again once woken.
  void park(LaneMask lanes, WaitReason reason);
  /// Whether `lanes` include all live lanes of `needed`. If not they are
  /// parked.
  bool converge(LaneMask lanes, LaneMask needed = kAllLanes);
  /// Like `converge`, for instructions that a partial warp cannot execute.
  bool convergeWholeWarp(LaneMask lanes);

  /// Calls `fn` with each lane in turn. An error names the lane.
  template <typename Fn>
  void forEachLane(LaneMask lanes, Fn fn) {
    for (; lanes != 0; lanes &= lanes - 1) {
      currentLane = firstLane(lanes);
      ++laneVisits;
      fn(*currentLane);
    }
    currentLane.reset();
  }

  /// The value of an operand on which the lanes must agree.
  template <typename T>
  T getUniform(Reg<T> reg, LaneMask lanes, const char *what) {
    T value = registers.get(reg, firstLane(lanes));
    forEachLane(lanes, [&](unsigned lane) {
      if (registers.get(reg, lane) != value)
        fail("the lanes disagree on ", what);
    });
    return value;
  }

  Cta &cta;
  const Kernel &kernel;
  /// In its CTA.
  const unsigned index;
  RegisterFile registers;
  /// Each lane's local memory, one after another.
  std::vector<uint8_t> local;

  /// Lanes that are parked at a barrier and have been counted there.
  LaneMask countedAtBarrier = 0;
  /// Lanes at a bar.warp.sync that is not complete.
  LaneMask inWarpBarrier = 0;
  /// Lanes that arrived at the cluster barrier: in its current phase, and in
  /// any phase for which they have not waited.
  LaneMask inClusterBarrier = 0, owingClusterWait = 0;
  /// Tests of an mbarrier that failed since the warp was last woken.
  unsigned failedPolls = 0;
  /// Whether it is parked until the pair's other CTA allocates or frees too.
  bool awaitsPeer = false;
  /// As set by setmaxnreg; 0 before that.
  unsigned registerLimit = 0;

  Lanes<CopyQueues> copyQueues;
  /// Each operation ends one MMA's claim on shared memory.
  GroupQueue mmas;
  /// Each operation ends a tcgen05.ld's or tcgen05.st's claim.
  GroupQueue tensorLoads, tensorStores;
  AsyncRegisters asyncRegisters;
  WarpHistory history;

private:
  struct Path {
    uint32_t pc;
    LaneMask lanes;
    /// Empty unless it is parked.
    WaitReason waitReason;
  };

  void addPath(uint32_t at, LaneMask lanes, WaitReason reason = nullptr);
  unsigned runPath(size_t pathIndex, unsigned budget);

  LaneMask live;
  /// By increasing pc, without the one that is running.
  std::vector<Path> paths;

  // The running path.
  uint32_t pc = 0;
  LaneMask active = 0;
  bool branched = false;
  std::optional<unsigned> currentLane;
  /// Of `forEachLane`, in this time slice.
  uint64_t laneVisits = 0;
};

} // namespace fp8gemm::sim

#endif // FP8GEMM_LIB_SIMULATOR_WARP_H
