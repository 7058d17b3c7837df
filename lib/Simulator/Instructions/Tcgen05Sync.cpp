//===- Tcgen05Sync.cpp - tcgen05.commit and tcgen05.fence -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Memory.h"
#include "Tcgen05.h"

using namespace fp8gemm::sim;

/// Arrives on an mbarrier once the thread's earlier MMAs and copies are done.
static Action decodeCommit(Decoder &decoder) {
  unsigned ctaGroup = decodeCtaGroup(decoder);
  decoder.require("mbarrier::arrive::one");
  decoder.require("b64");
  // Only the low half of a generic address counts. Triton relies on that: it
  // passes a shared address where the ISA asks for a generic one.
  decoder.accept("shared::cluster");
  Address address = decoder.address(0, Space::SharedCluster);
  std::optional<Reg<uint16_t>> multicast;
  if (decoder.accept("multicast::cluster"))
    multicast = decoder.use<uint16_t>(1);

  return [=](Warp &warp, LaneMask lanes) {
    Cluster &cluster = warp.cta.cluster;
    ctasOfGroup(warp.cta, ctaGroup);
    warp.forEachLane(lanes, [&](unsigned lane) {
      auto barrier = locateShared(warp, address, lane, Mbarrier::kBytes);
      uint32_t ranks = multicast ? warp.registers.get(*multicast, lane)
                                 : 1u << barrier.cta->rank;
      checkMulticastMask(cluster, ranks);
      // In the queue too, so that a thread's commits arrive in order.
      GroupQueue &queue = warp.copyQueues[lane].tensorCore;
      for (Cta &cta : cluster.ctas) {
        if ((ranks >> cta.rank & 1) == 0)
          continue;
        cta.getMbarrier(barrier.offset);
        queue.push([&warp, &cta, offset = barrier.offset] {
          cta.updateMbarrier(offset, [&](Mbarrier &b) {
            b.release(warp.history);
            b.arrive(1);
          });
        });
      }
      cluster.completeLater(warp, [&queue, count = queue.numIssued()] {
        queue.completeOperations(count);
      });
    });
  };
}

static Action decodeFence(Decoder &decoder) {
  requireTensorMemory(decoder);
  return noEffect();
}

void fp8gemm::sim::addTcgen05SyncInstructions(InstructionSet &set) {
  set.opcodes.insert({
      {"tcgen05.commit", decodeCommit},
      {"tcgen05.fence::before_thread_sync", decodeFence},
      {"tcgen05.fence::after_thread_sync", decodeFence},
  });
}
