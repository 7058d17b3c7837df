//===- Barrier.cpp - Warp, CTA and cluster barriers; fences ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Barriers count lanes, so a warp's lanes may arrive at different times and
// from different instructions. Parked lanes check the barrier again whenever
// they are woken, which is how one that an exit completes is noticed.
//
//===----------------------------------------------------------------------===//

#include "Cluster.h"
#include "InstructionSet.h"

#include <algorithm>

using namespace fp8gemm::sim;

/// Of lanes at a blocking barrier, returns those that have just come.
static LaneMask takeNewcomers(Warp &warp, LaneMask lanes) {
  LaneMask newcomers = lanes & ~warp.countedAtBarrier;
  warp.countedAtBarrier |= lanes;
  return newcomers;
}

/// Parks those of `lanes` that are still `waiting`, and lets the others go.
static void holdAtBarrier(Warp &warp, LaneMask lanes, LaneMask waiting,
                          WaitReason reason) {
  warp.countedAtBarrier &= ~(lanes & ~waiting);
  if ((lanes & waiting) != 0)
    warp.park(lanes & waiting, std::move(reason));
}

static Action decodeWarpBarrier(Decoder &decoder) {
  auto memberMask = decoder.use<uint32_t>(0);
  return [=](Warp &warp, LaneMask lanes) {
    warp.inWarpBarrier |= takeNewcomers(warp, lanes);
    warp.forEachLane(lanes, [&](unsigned lane) {
      LaneMask members = warp.registers.get(memberMask, lane);
      if (!hasLane(members, lane))
        fail("the lane is not in the member mask ", Hex{members});
      if (!hasLane(warp.inWarpBarrier, lane) ||
          (members & warp.liveLanes() & ~warp.inWarpBarrier) != 0)
        return;
      warp.inWarpBarrier &= ~members;
      if ((members & warp.liveLanes() & ~lanes) != 0)
        warp.wake();
    });
    holdAtBarrier(warp, lanes, warp.inWarpBarrier,
                  [] { return "at bar.warp.sync for the rest of its warp"; });
  };
}

//===----------------------------------------------------------------------===//
// Named barriers
//===----------------------------------------------------------------------===//

static bool hasArrived(const NamedBarrier &barrier, const Warp &warp) {
  LaneMask arrived = barrier.arrived[warp.index];
  return arrived != 0 && (warp.liveLanes() & ~arrived) == 0;
}

static unsigned numArrived(const NamedBarrier &barrier, const Cta &cta) {
  return std::count_if(
      cta.warps.begin(), cta.warps.end(),
      [&](const Warp &warp) { return hasArrived(barrier, warp); });
}

static unsigned numNeeded(const NamedBarrier &barrier, const Cta &cta) {
  return barrier.numThreads != 0 ? barrier.numThreads / kWarpSize
                                 : cta.numLiveWarps();
}

static void arrive(NamedBarrier &barrier, Warp &warp, LaneMask lanes,
                   uint32_t numThreads) {
  if (numThreads % kWarpSize != 0)
    fail("the thread count ", numThreads, " is not a multiple of 32");
  if ((barrier.arrived[warp.index] & lanes) != 0)
    fail("arrives twice in one phase of the barrier");
  auto orAll = [&](uint32_t count) {
    return count != 0 ? count : warp.cta.warps.size() * kWarpSize;
  };
  if (numArrived(barrier, warp.cta) != 0 &&
      orAll(numThreads) != orAll(barrier.numThreads))
    fail("expects ", orAll(numThreads), " threads at a barrier where others ",
         "expect ", orAll(barrier.numThreads));
  barrier.numThreads = numThreads;
  barrier.arrived[warp.index] |= lanes;
  warp.history.releaseTo(barrier.released);
}

static void releaseIfComplete(NamedBarrier &barrier, Cta &cta) {
  if (numArrived(barrier, cta) < numNeeded(barrier, cta))
    return;
  for (Warp &warp : cta.warps) {
    if (!hasArrived(barrier, warp))
      continue;
    barrier.arrived[warp.index] = 0;
    if (warp.countedAtBarrier != 0)
      warp.history.include(barrier.released);
  }
  cta.wake();
}

static Action decodeNamedBarrier(Decoder &decoder) {
  decoder.accept("cta");
  bool blocks = decoder.requireOneOf({"sync", "arrive"}) == 0;
  decoder.accept("aligned");
  auto name = decoder.use<uint32_t>(0);
  std::optional<Reg<uint32_t>> count;
  if (!blocks || decoder.numOperands() > 1)
    count = decoder.use<uint32_t>(1);

  return [=](Warp &warp, LaneMask lanes) {
    Cta &cta = warp.cta;
    uint32_t id = warp.getUniform(name, lanes, "the barrier");
    if (id >= kNumNamedBarriers)
      fail("there is no barrier ", id);
    NamedBarrier &barrier = cta.namedBarriers[id];
    if (LaneMask newcomers = blocks ? takeNewcomers(warp, lanes) : lanes) {
      arrive(barrier, warp, newcomers,
             count ? warp.getUniform(*count, lanes, "the thread count") : 0);
    }
    releaseIfComplete(barrier, cta);
    if (!blocks)
      return;
    holdAtBarrier(warp, lanes, barrier.arrived[warp.index], [&cta, id] {
      const NamedBarrier &awaited = cta.namedBarriers[id];
      return concat("on barrier ", id, ", which ", numArrived(awaited, cta),
                    " of ", numNeeded(awaited, cta), " warps have reached");
    });
  };
}

//===----------------------------------------------------------------------===//
// The cluster's barrier
//===----------------------------------------------------------------------===//

static const Warp *findStraggler(const Cluster &cluster) {
  for (const Cta &cta : cluster.ctas)
    for (const Warp &warp : cta.warps)
      if ((warp.liveLanes() & ~warp.inClusterBarrier) != 0)
        return &warp;
  return nullptr;
}

static void releaseIfComplete(Cluster &cluster) {
  if (findStraggler(cluster))
    return;
  for (Cta &cta : cluster.ctas)
    for (Warp &warp : cta.warps)
      warp.inClusterBarrier = 0;
  cluster.wake();
}

static Action decodeClusterArrive(Decoder &decoder) {
  bool releases = decoder.acceptOneOf({"release", "relaxed"}) != 1;
  decoder.accept("aligned");
  return [=](Warp &warp, LaneMask lanes) {
    if ((lanes & warp.owingClusterWait) != 0)
      fail("arrives again before barrier.cluster.wait");
    warp.inClusterBarrier |= lanes;
    warp.owingClusterWait |= lanes;
    if (releases)
      warp.history.releaseTo(warp.cta.cluster.released);
    releaseIfComplete(warp.cta.cluster);
  };
}

static Action decodeClusterWait(Decoder &decoder) {
  decoder.accept("acquire");
  decoder.accept("aligned");
  return [](Warp &warp, LaneMask lanes) {
    if ((lanes & ~warp.owingClusterWait) != 0)
      fail("waits without barrier.cluster.arrive");
    Cluster &cluster = warp.cta.cluster;
    releaseIfComplete(cluster);
    LaneMask waiting = lanes & warp.inClusterBarrier;
    warp.owingClusterWait &= ~(lanes & ~waiting);
    if (waiting != lanes)
      warp.history.include(cluster.released);
    if (waiting != 0)
      warp.park(waiting, [&cluster] {
        const Warp *late = findStraggler(cluster);
        return concat("on the cluster's barrier for CTA ", late->cta.index,
                      ", warp ", late->index);
      });
  };
}

//===----------------------------------------------------------------------===//
// Fences
//===----------------------------------------------------------------------===//

static Action decodeFence(Decoder &decoder) {
  decoder.accept("mbarrier_init");
  decoder.acceptOneOf({"sc", "acq_rel", "acquire", "release"});
  decoder.requireOneOf({"cta", "cluster", "gpu", "sys"});
  return noEffect();
}

static Action decodeMembar(Decoder &decoder) {
  decoder.requireOneOf({"cta", "gl", "sys"});
  return noEffect();
}

static Action decodeProxyFence(Decoder &decoder) {
  Space space = decoder.space();
  if (space == Space::Local || space == Space::Param)
    fail("has no effect on this state space");
  return [=](Warp &warp, LaneMask) {
    const Launch &launch = warp.cta.cluster.launch;
    if (space == Space::Shared)
      warp.history.fenceShared(warp.cta.rank * launch.warpsPerCta(),
                               launch.warpsPerCta());
    else if (space != Space::Global)
      warp.history.fenceShared(0, launch.warpsPerCluster());
    if (space == Space::Global || space == Space::Generic)
      warp.history.fenceGlobal();
  };
}

void fp8gemm::sim::addBarrierInstructions(InstructionSet &set) {
  set.opcodes.insert({
      {"bar.warp.sync", decodeWarpBarrier},
      {"bar", decodeNamedBarrier},
      {"barrier", decodeNamedBarrier},
      {"barrier.cluster.arrive", decodeClusterArrive},
      {"barrier.cluster.wait", decodeClusterWait},
      {"fence", decodeFence},
      {"membar", decodeMembar},
      {"fence.proxy.async", decodeProxyFence},
  });
}
