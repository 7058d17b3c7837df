//===- Tcgen05Alloc.cpp - Allocation of tensor memory ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// With .cta_group::2, one warp of each CTA makes the same request. The first
// may or may not wait for the second, so here the seed decides.
//
//===----------------------------------------------------------------------===//

#include "Memory.h"
#include "Tcgen05.h"

using namespace fp8gemm::sim;

static unsigned decodeWarpWideForm(Decoder &decoder) {
  decoder.require("sync");
  decoder.require("aligned");
  return decodeCtaGroup(decoder);
}

/// Tells the other CTA about this one's latest request.
static void announceToPeer(Cta &cta) {
  Cta &peer = cta.peer();
  peer.tensorMemory.noteCtaGroup(2);
  peer.wake();
  const auto &own = cta.tensorMemory.requests();
  const auto &others = peer.tensorMemory.requests();
  if (others.size() < own.size()) {
    if (own.back().kind == TensorMemory::Request::Free)
      peer.tensorMemory.revoke(own.back().address, own.back().numColumns);
    return;
  }
  const TensorMemory::Request &other = others[own.size() - 1];
  if (other.kind != own.back().kind || other.address != own.back().address ||
      other.numColumns != own.back().numColumns)
    fail("the other CTA of the pair made another request at this point");
}

/// `perform` returns false if it has parked the warp instead.
template <typename Fn>
static Action request(unsigned ctaGroup, Fn perform) {
  return [=](Warp &warp, LaneMask lanes) {
    if (!warp.convergeWholeWarp(lanes))
      return;
    Cta &cta = warp.cta;
    cta.tensorMemory.noteCtaGroup(ctaGroup);
    if (!warp.awaitsPeer) {
      if (!perform(warp) || ctaGroup == 1)
        return;
      announceToPeer(cta);
      warp.awaitsPeer = cta.cluster.launch.random() % 2 == 0;
    }
    Cta &peer = cta.peer();
    if (peer.tensorMemory.requests().size() >=
        cta.tensorMemory.requests().size())
      warp.awaitsPeer = false;
    else if (peer.numLiveWarps() == 0)
      fail("CTA ", peer.index, ", the other of the pair, has exited");
    if (warp.awaitsPeer)
      warp.park(lanes, [] { return "for the other CTA of its pair"; });
  };
}

static Action decodeAlloc(Decoder &decoder) {
  unsigned ctaGroup = decodeWarpWideForm(decoder);
  decoder.require("b32");
  Address result = decoder.address(
      0, decoder.accept("shared::cta") ? Space::Shared : Space::Generic);
  auto count = decoder.use<uint32_t>(1);

  return request(ctaGroup, [=](Warp &warp) {
    Cta &cta = warp.cta;
    uint32_t numColumns = warp.getUniform(count, kAllLanes, "the count");
    // Both CTAs of a pair must choose alike.
    uint64_t choice = cta.cluster.launch.options.seed + cta.index / 2 + 1;
    auto address = cta.tensorMemory.allocate(numColumns, choice);
    if (!address) {
      warp.park(kAllLanes, [numColumns] {
        return concat("for ", numColumns, " free columns of tensor memory");
      });
      return false;
    }
    uint32_t offset = locateOwnShared(warp, result, 0, sizeof *address);
    std::memcpy(cta.shared.write(offset, sizeof *address, warp.accessor()),
                &*address, sizeof *address);
    return true;
  });
}

static Action decodeDealloc(Decoder &decoder) {
  unsigned ctaGroup = decodeWarpWideForm(decoder);
  decoder.require("b32");
  auto address = decoder.use<uint32_t>(0);
  auto count = decoder.use<uint32_t>(1);
  return request(ctaGroup, [=](Warp &warp) {
    warp.cta.tensorMemory.free(
        warp.getUniform(address, kAllLanes, "the address"),
        warp.getUniform(count, kAllLanes, "the count"));
    warp.cta.wake();
    return true;
  });
}

static Action decodeRelinquish(Decoder &decoder) {
  return request(decodeWarpWideForm(decoder), [](Warp &warp) {
    warp.cta.tensorMemory.relinquishPermit();
    return true;
  });
}

void fp8gemm::sim::addTcgen05AllocInstructions(InstructionSet &set) {
  set.opcodes.insert({
      {"tcgen05.alloc", decodeAlloc},
      {"tcgen05.dealloc", decodeDealloc},
      {"tcgen05.relinquish_alloc_permit", decodeRelinquish},
  });
}
