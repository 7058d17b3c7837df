//===- Cluster.h - The CTAs that run together -------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_SIMULATOR_CLUSTER_H
#define FP8GEMM_LIB_SIMULATOR_CLUSTER_H

#include "GlobalMemory.h"
#include "Mbarrier.h"
#include "TensorMemory.h"
#include "Warp.h"
#include "fp8gemm/Runtime/Report.h"
#include "fp8gemm/Runtime/Simulator.h"

#include <deque>
#include <random>
#include <unordered_map>

namespace fp8gemm::sim {

class Cluster;

constexpr unsigned kMaxWarpsPerCta = 32;
constexpr unsigned kNumNamedBarriers = 16;

/// What the clusters of a launch share.
struct Launch {
  const Kernel &kernel;
  const runtime::LaunchConfig &config;
  const runtime::SimulatorOptions &options;
  GlobalMemory global;
  std::vector<uint8_t> parameters;
  /// The standard fixes this generator's output, so a seed means the same
  /// order everywhere.
  std::mt19937_64 random;
  /// Work so far, in units of about one simple instruction of one warp.
  uint64_t steps = 0;
  /// Whether any thread has passed griddepcontrol.wait.
  bool awaitedPreviousKernel = false;
  runtime::KernelTrace trace = {/*hasWaited=*/true, {}};
  runtime::Report report{};

  unsigned warpsPerCta() const {
    return (config.block + kWarpSize - 1) / kWarpSize;
  }
  unsigned warpsPerCluster() const { return warpsPerCta() * config.cluster; }
};

struct NamedBarrier {
  /// For each warp, the lanes that have arrived in the current phase.
  std::array<LaneMask, kMaxWarpsPerCta> arrived{};
  /// What they asked for; 0 for the whole CTA.
  uint32_t numThreads = 0;
  History released;
};

/// The MMAs that some but not all warps of a warp group have issued.
struct MmaLog {
  struct Entry {
    unsigned line;
    std::array<uint64_t, 2> descriptors;
    unsigned numWarps;
  };

  std::deque<Entry> entries;
  uint64_t numRetired = 0;
};

class Cta {
public:
  Cta(Cluster &cluster, uint32_t index, Row *rows);
  Cta(const Cta &) = delete;
  Cta &operator=(const Cta &) = delete;

  void wake();
  void noteWarpExit();
  unsigned numLiveWarps() const { return liveWarps; }
  /// Fails if it has exited, and its shared memory with it.
  void checkRunning() const;

  /// The CTA whose rank differs in the lowest bit. Fails if there is none.
  Cta &peer();

  /// Fails unless one has been initialized there.
  Mbarrier &getMbarrier(uint32_t offset);
  /// Applies `fn` to an mbarrier, and wakes the warps if that ends a phase.
  template <typename Fn>
  void updateMbarrier(uint32_t offset, Fn fn) {
    Mbarrier &barrier = getMbarrier(offset);
    uint64_t phase = barrier.phase();
    fn(barrier);
    if (barrier.phase() != phase)
      wake();
  }

  Cluster &cluster;
  /// In the grid, and in the cluster.
  const uint32_t index, rank;
  SharedMemory shared;
  TensorMemory tensorMemory;
  std::deque<Warp> warps;
  std::unordered_map<uint32_t, Mbarrier> mbarriers;
  std::array<NamedBarrier, kNumNamedBarriers> namedBarriers;
  std::array<MmaLog, kMaxWarpsPerCta / kWarpsPerGroup> mmaLogs;
  /// Released by setmaxnreg, for each lane of one warp.
  unsigned spareRegisters = 0;

private:
  unsigned liveWarps;
};

class Cluster {
public:
  /// `rows` is room for the registers of all its warps.
  Cluster(Launch &launch, uint32_t firstCta, Row *rows);

  /// Returns when every thread has exited.
  void run();
  void wake();
  /// Schedules the rest of an operation of the warp's current instruction.
  void completeLater(const Warp &warp, Completion completion);

  Launch &launch;
  std::deque<Cta> ctas;
  /// By the arrivals at the cluster's barrier.
  History released;
  GenericWrites genericWrites;

private:
  struct AsyncOperation {
    const Warp *warp;
    const Instruction *instruction;
    Completion completion;
  };

  Warp *pickWarp();
  void completeOne();
  std::string describeWarps() const;

  std::vector<Warp *> warps;
  std::vector<AsyncOperation> inFlight;
};

/// Runs the clusters of a launch, one after another.
void runGrid(Launch &launch);

} // namespace fp8gemm::sim

#endif // FP8GEMM_LIB_SIMULATOR_CLUSTER_H
