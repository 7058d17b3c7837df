//===- AsyncCopy.cpp - cp.async: a thread's small copies ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "InstructionSet.h"
#include "Memory.h"

using namespace fp8gemm::sim;

constexpr uint32_t kMaxCopyBytes = 16;

static Action decodeCopy(Decoder &decoder) {
  bool bypassesL1 = decoder.requireOneOf({"ca", "cg"}) == 1;
  decoder.requireOneOf({"shared", "shared::cta"});
  decoder.require("global");
  decoder.acceptOneOf({"L2::64B", "L2::128B", "L2::256B"});
  Address to = decoder.address(0, Space::Shared);
  Address from = decoder.address(1, Space::Global);
  uint32_t bytes = decoder.immediate(2, bypassesL1 ? 16 : 4, kMaxCopyBytes);
  if (bytes != 4 && bytes != 8 && bytes != 16)
    fail("the size must be 4, 8 or 16");

  // The fourth operand says how much to read, or whether to read nothing.
  unsigned numOperands = decoder.numOperands();
  if (decoder.accept("L2::cache_hint"))
    decoder.use<uint64_t>(--numOperands);
  std::optional<Reg<bool>> ignoreSource;
  std::optional<Reg<uint32_t>> sourceBytes;
  if (numOperands > 3 && decoder.isPredicate(3))
    ignoreSource = decoder.use<bool>(3);
  else if (numOperands > 3)
    sourceBytes = decoder.use<uint32_t>(3);

  return [=](Warp &warp, LaneMask lanes) {
    const RegisterFile &registers = warp.registers;
    SharedMemory &shared = warp.cta.shared;
    Accessor who = warp.accessor();
    warp.forEachLane(lanes, [&](unsigned lane) {
      uint32_t toRead = sourceBytes ? registers.get(*sourceBytes, lane) : bytes;
      if (toRead > bytes)
        fail("reads ", toRead, " bytes for a copy of ", bytes);
      std::array<uint8_t, kMaxCopyBytes> data{};
      if (toRead != 0 && !(ignoreSource && registers.get(*ignoreSource, lane)))
        std::memcpy(data.data(),
                    accessGlobal(warp, from.in(registers, lane), toRead, bytes,
                                 Access::Read),
                    toRead);

      uint32_t offset = locateOwnShared(warp, to, lane, bytes);
      shared.beginAsyncWrite(offset, bytes, who, Proxy::Generic);
      warp.copyQueues[lane].copies.push([&shared, offset, bytes, who, data] {
        std::memcpy(shared.endAsyncWrite(offset, bytes, who, Proxy::Generic),
                    data.data(), bytes);
      });
    });
  };
}

static Action decodeCommit(Decoder &) {
  return [](Warp &warp, LaneMask lanes) {
    warp.forEachLane(
        lanes, [&](unsigned lane) { warp.copyQueues[lane].copies.commit(); });
  };
}

static Action decodeWaitGroup(Decoder &decoder) {
  int64_t newest = decoder.immediate(0, 0, INT32_MAX);
  return [=](Warp &warp, LaneMask lanes) {
    warp.forEachLane(lanes, [&](unsigned lane) {
      GroupQueue &copies = warp.copyQueues[lane].copies;
      copies.completeGroups(copies.groupsBefore(newest));
    });
  };
}

static Action decodeWaitAll(Decoder &) {
  return [](Warp &warp, LaneMask lanes) {
    warp.forEachLane(lanes, [&](unsigned lane) {
      GroupQueue &copies = warp.copyQueues[lane].copies;
      copies.commit();
      copies.completeGroups(copies.numCommitted());
    });
  };
}

/// Arrives on an mbarrier once the thread's earlier copies have landed.
static Action decodeArriveWhenDone(Decoder &decoder) {
  bool alreadyExpected = decoder.accept("noinc");
  decoder.require("b64");
  Address address = decoder.address(0, decoder.space());

  return [=](Warp &warp, LaneMask lanes) {
    struct Arrival {
      GroupQueue *copies;
      uint64_t numCopies;
      uint32_t barrier;
    };
    Cta &cta = warp.cta;
    std::vector<Arrival> arrivals;
    warp.forEachLane(lanes, [&](unsigned lane) {
      uint32_t offset = locateOwnShared(warp, address, lane, Mbarrier::kBytes);
      Mbarrier &barrier = cta.getMbarrier(offset);
      if (!alreadyExpected)
        barrier.expectArrival();
      GroupQueue &copies = warp.copyQueues[lane].copies;
      arrivals.push_back({&copies, copies.numIssued(), offset});
    });
    cta.cluster.completeLater(warp, [&warp, arrivals = std::move(arrivals)] {
      for (const Arrival &arrival : arrivals) {
        arrival.copies->completeOperations(arrival.numCopies);
        warp.cta.updateMbarrier(arrival.barrier, [&](Mbarrier &b) {
          b.release(warp.history);
          b.arrive(1);
        });
      }
    });
  };
}

void fp8gemm::sim::addAsyncCopyInstructions(InstructionSet &set) {
  set.opcodes.insert({
      {"cp.async", decodeCopy},
      {"cp.async.commit_group", decodeCommit},
      {"cp.async.wait_group", decodeWaitGroup},
      {"cp.async.wait_all", decodeWaitAll},
      {"cp.async.mbarrier.arrive", decodeArriveWhenDone},
  });
}
