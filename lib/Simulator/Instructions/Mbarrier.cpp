//===- Mbarrier.cpp - Operations on mbarriers -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "InstructionSet.h"
#include "Memory.h"

using namespace fp8gemm::sim;

/// A test that fails says so, since a kernel may only be peeking. A warp that
/// fails more often than this with nothing happening in between is spinning.
constexpr unsigned kPollsBeforeParking = 3;

static Address decodeBarrier(Decoder &decoder, unsigned index) {
  decoder.acceptOrdering();
  decoder.require("b64");
  return decoder.address(index, decoder.space());
}

static Action decodeInit(Decoder &decoder) {
  Address address = decodeBarrier(decoder, 0);
  auto count = decoder.use<uint32_t>(1);
  return [=](Warp &warp, LaneMask lanes) {
    warp.forEachLane(lanes, [&](unsigned lane) {
      uint32_t offset = locateOwnShared(warp, address, lane, Mbarrier::kBytes);
      Mbarrier fresh(warp.registers.get(count, lane));
      auto [it, isNew] = warp.cta.mbarriers.emplace(offset, fresh);
      if (isNew)
        warp.cta.shared.reserveMbarrier(offset);
      else if (!it->second.isUnused())
        fail("initializes the mbarrier at ", warp.kernel.describeShared(offset),
             ", which is in use");
      it->second = fresh;
    });
  };
}

static Action decodeInvalidate(Decoder &decoder) {
  Address address = decodeBarrier(decoder, 0);
  return [=](Warp &warp, LaneMask lanes) {
    warp.forEachLane(lanes, [&](unsigned lane) {
      uint32_t offset = locateOwnShared(warp, address, lane, Mbarrier::kBytes);
      warp.cta.getMbarrier(offset);
      warp.cta.mbarriers.erase(offset);
      warp.cta.shared.releaseMbarrier(offset);
      warp.cta.wake();
    });
  };
}

static Action decodeArrive(Decoder &decoder) {
  bool expectsBytes = decoder.accept("expect_tx");
  bool releases = !decoder.accept("relaxed");
  auto state = decoder.def<uint64_t>(0);
  Address address = decodeBarrier(decoder, 1);
  std::optional<Reg<uint32_t>> amount;
  if (expectsBytes || decoder.numOperands() > 2)
    amount = decoder.use<uint32_t>(2);

  return [=](Warp &warp, LaneMask lanes) {
    warp.forEachLane(lanes, [&](unsigned lane) {
      auto [cta, offset] = locateShared(warp, address, lane, Mbarrier::kBytes);
      uint32_t value = amount ? warp.registers.get(*amount, lane) : 1;
      cta->updateMbarrier(offset, [&](Mbarrier &barrier) {
        warp.registers.setBits(state, lane, barrier.phase());
        if (releases)
          barrier.release(warp.history);
        if (expectsBytes)
          barrier.expectBytes(value);
        barrier.arrive(expectsBytes ? 1 : value);
      });
    });
  };
}

template <void (Mbarrier::*Update)(int64_t)>
static Action decodeByteCount(Decoder &decoder) {
  Address address = decodeBarrier(decoder, 0);
  auto bytes = decoder.use<uint32_t>(1);
  return [=](Warp &warp, LaneMask lanes) {
    warp.forEachLane(lanes, [&](unsigned lane) {
      auto [cta, offset] = locateShared(warp, address, lane, Mbarrier::kBytes);
      cta->updateMbarrier(offset, [&](Mbarrier &barrier) {
        (barrier.*Update)(warp.registers.get(bytes, lane));
      });
    });
  };
}

static Action decodeWait(Decoder &decoder, bool takesTimeLimit) {
  bool byParity = decoder.accept("parity");
  bool acquires = !decoder.accept("relaxed");
  auto result = decoder.def<bool>(0);
  Address address = decodeBarrier(decoder, 1);
  Register awaited = decoder.use(2, byParity ? 32 : 64);
  if (takesTimeLimit && decoder.numOperands() > 3)
    decoder.use<uint32_t>(3);

  return [=](Warp &warp, LaneMask lanes) {
    LaneMask ended = 0;
    uint32_t offset = 0, parity = 0;
    const Mbarrier *barrier = nullptr, *acquired = nullptr;
    warp.forEachLane(lanes, [&](unsigned lane) {
      uint32_t own = locateOwnShared(warp, address, lane, Mbarrier::kBytes);
      if (!barrier || own != offset)
        barrier = &warp.cta.getMbarrier(own);
      offset = own;
      uint64_t phase = warp.registers.getBits(awaited, lane);
      if (byParity && phase > 1)
        fail("the parity must be 0 or 1, not ", phase);
      parity = phase % 2;
      ended |= LaneMask{barrier->phase() % 2 != parity} << lane;
      if (acquires && hasLane(ended, lane) && acquired != barrier) {
        acquired = barrier;
        warp.history.include(barrier->ended());
      }
    });

    if (ended == 0 && ++warp.failedPolls > kPollsBeforeParking)
      return warp.park(lanes, [&warp, offset, parity] {
        return concat("for parity ", parity, " on the mbarrier at ",
                      warp.kernel.describeShared(offset), ", which is ",
                      warp.cta.getMbarrier(offset).describe());
      });
    warp.registers.assign(result, lanes,
                          [&](unsigned lane) { return hasLane(ended, lane); });
  };
}

void fp8gemm::sim::addMbarrierInstructions(InstructionSet &set) {
  set.opcodes.insert({
      {"mbarrier.init", decodeInit},
      {"mbarrier.inval", decodeInvalidate},
      {"mbarrier.arrive", decodeArrive},
      {"mbarrier.expect_tx", decodeByteCount<&Mbarrier::expectBytes>},
      {"mbarrier.complete_tx", decodeByteCount<&Mbarrier::completeBytes>},
      {"mbarrier.test_wait", [](Decoder &d) { return decodeWait(d, false); }},
      {"mbarrier.try_wait", [](Decoder &d) { return decodeWait(d, true); }},
  });
}
