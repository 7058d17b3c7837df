//===- LoadStore.cpp - Loads, stores and prefetches -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "InstructionSet.h"
#include "Memory.h"

using namespace fp8gemm::sim;

constexpr unsigned kMaxAccessBytes = 16;
/// From Blackwell on, in global memory.
constexpr unsigned kWideAccessBytes = 32;

namespace {

/// The registers that one access moves to or from consecutive elements.
struct Payload {
  const Type *type;
  std::vector<Register> elements;

  uint32_t bytes() const { return type->bytes() * elements.size(); }

  void load(RegisterFile &registers, unsigned lane, const uint8_t *from) const {
    for (Register element : elements) {
      uint64_t value = 0;
      std::memcpy(&value, from, type->bytes());
      registers.setBits(element, lane, extend(value, *type));
      from += type->bytes();
    }
  }

  void store(const RegisterFile &registers, unsigned lane, uint8_t *to) const {
    for (Register element : elements) {
      uint64_t value = registers.getBits(element, lane);
      std::memcpy(to, &value, type->bytes());
      to += type->bytes();
    }
  }
};

} // namespace

static Payload decodePayload(Decoder &decoder, Access kind, Space space) {
  unsigned count = decoder.vectorSize();
  const Type &type = decoder.type();
  unsigned bytes = type.bytes() * count;
  bool isWide = bytes == kWideAccessBytes && space == Space::Global;
  if (type.kind == Type::Predicate ||
      (!isWide && (bytes > kMaxAccessBytes || count > 4)))
    unsupportedType(type);
  return {&type, kind == Access::Read
                     ? decoder.defs(0, count, type.bits, Width::AtLeast)
                     : decoder.uses(1, count, type.bits, Width::AtLeast)};
}

static void acceptCacheHints(Decoder &decoder) {
  decoder.acceptOneOf({"ca", "cg", "cs", "lu", "cv", "wb", "wt"});
  decoder.acceptOneOf({"L1::evict_normal", "L1::evict_unchanged",
                       "L1::evict_first", "L1::evict_last", "L1::no_allocate"});
  decoder.acceptOneOf({"L2::64B", "L2::128B", "L2::256B"});
  if (decoder.accept("L2::cache_hint"))
    decoder.use<uint64_t>(2);
}

static Action decodeLoad(Decoder &decoder) {
  decoder.acceptOrdering();
  acceptCacheHints(decoder);
  Address address = decoder.address(1, decoder.space());
  if (address.space == Space::Global)
    decoder.accept("nc");
  Payload payload = decodePayload(decoder, Access::Read, address.space);
  return [=](Warp &warp, LaneMask lanes) {
    warp.forEachLane(lanes, [&](unsigned lane) {
      payload.load(warp.registers, lane,
                   readMemory(warp, address, lane, payload.bytes()));
    });
  };
}

static Action decodeStore(Decoder &decoder) {
  decoder.acceptOrdering();
  acceptCacheHints(decoder);
  Address address = decoder.address(0, decoder.space());
  Payload payload = decodePayload(decoder, Access::Write, address.space);
  return [=](Warp &warp, LaneMask lanes) {
    warp.forEachLane(lanes, [&](unsigned lane) {
      payload.store(warp.registers, lane,
                    writeMemory(warp, address, lane, payload.bytes()));
    });
  };
}

namespace {

/// One lane's part of an st.async.
struct AsyncStore {
  SharedLocation to;
  uint32_t barrier;
  std::array<uint8_t, kMaxAccessBytes> data;

  void complete(uint32_t bytes, Warp &warp, Accessor who) const {
    to.cta->checkRunning();
    std::memcpy(
        to.cta->shared.endAsyncWrite(to.offset, bytes, who, Proxy::Generic),
        data.data(), bytes);
    to.cta->updateMbarrier(barrier, [&](Mbarrier &b) {
      b.release(warp.history);
      b.completeBytes(bytes);
    });
  }
};

} // namespace

static Action decodeAsyncStore(Decoder &decoder) {
  decoder.acceptOneOf({"weak", "cluster"});
  decoder.require("mbarrier::complete_tx::bytes");
  Space space =
      decoder.accept("shared::cluster") ? Space::SharedCluster : Space::Generic;
  Address address = decoder.address(0, space);
  Payload payload = decodePayload(decoder, Access::Write, space);
  Address barrierAddress = decoder.address(2, space);
  if (payload.type->bits < 32)
    unsupportedType(*payload.type);

  return [=](Warp &warp, LaneMask lanes) {
    if (warp.cta.cluster.ctas.size() == 1)
      fail("needs a cluster of more than one CTA");
    uint32_t bytes = payload.bytes();
    Accessor who = warp.accessor();
    std::vector<AsyncStore> stores;
    warp.forEachLane(lanes, [&](unsigned lane) {
      SharedLocation to = locateShared(warp, address, lane, bytes);
      SharedLocation barrier =
          locateShared(warp, barrierAddress, lane, Mbarrier::kBytes);
      if (barrier.cta != to.cta)
        fail("the mbarrier must be in the destination's CTA");
      to.cta->getMbarrier(barrier.offset);
      to.cta->shared.beginAsyncWrite(to.offset, bytes, who, Proxy::Generic);
      stores.push_back({to, barrier.offset, {}});
      payload.store(warp.registers, lane, stores.back().data.data());
    });
    warp.cta.cluster.completeLater(
        warp, [&warp, bytes, who, stores = std::move(stores)] {
          for (const AsyncStore &store : stores)
            store.complete(bytes, warp, who);
        });
  };
}

static Action decodePrefetch(Decoder &decoder) {
  Address address = decoder.address(0, decoder.space());
  if (!decoder.accept("tensormap")) {
    decoder.requireOneOf({"L1", "L2", "L2::evict_last", "L2::evict_normal"});
    return noEffect();
  }
  // Its content does not matter yet: a map that goes unused may be all zeros.
  return [=](Warp &warp, LaneMask lanes) {
    warp.forEachLane(
        lanes, [&](unsigned lane) { readTensorMap(warp, address, lane); });
  };
}

void fp8gemm::sim::addLoadStoreInstructions(InstructionSet &set) {
  set.opcodes.insert({
      {"ld", decodeLoad},
      {"st", decodeStore},
      {"st.async", decodeAsyncStore},
      {"prefetch", decodePrefetch},
  });
}
