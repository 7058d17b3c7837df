//===- Move.cpp - Moves, and conversions of addresses ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Cluster.h"
#include "Lanewise.h"

using namespace fp8gemm::sim;

static unsigned partBits(const Type &type, unsigned count) {
  if (type.kind != Type::Bits || (count != 2 && count != 4) ||
      type.bits < 8 * count)
    fail("a .", type.name, " cannot be made of ", count, " parts");
  return type.bits / count;
}

/// `mov.b32 d, {low, high}`
static Action decodePack(Decoder &decoder, const Type &type, unsigned count) {
  unsigned bits = partBits(type, count);
  Register whole = decoder.def(0, type.bits);
  std::vector<Register> parts = decoder.uses(1, count, bits);
  return [=](Warp &warp, LaneMask lanes) {
    warp.forEachLane(lanes, [&](unsigned lane) {
      uint64_t value = 0, mask = (uint64_t{1} << bits) - 1;
      for (unsigned i = 0; i < count; ++i)
        value |= (warp.registers.getBits(parts[i], lane) & mask) << i * bits;
      warp.registers.setBits(whole, lane, value);
    });
  };
}

/// `mov.b32 {low, high}, a`
static Action decodeUnpack(Decoder &decoder, const Type &type, unsigned count) {
  unsigned bits = partBits(type, count);
  std::vector<Register> parts = decoder.defs(0, count, bits);
  Register whole = decoder.use(1, type.bits);
  return [=](Warp &warp, LaneMask lanes) {
    warp.forEachLane(lanes, [&](unsigned lane) {
      uint64_t value = warp.registers.getBits(whole, lane);
      for (unsigned i = 0; i < count; ++i)
        warp.registers.setBits(parts[i], lane, value >> i * bits);
    });
  };
}

static Action decodeMov(Decoder &decoder) {
  decoder.setKind(Instruction::Copy);
  const Type &type = decoder.type();
  if (unsigned count = decoder.numTerms(0); count > 1)
    return decodeUnpack(decoder, type, count);
  if (unsigned count = decoder.numTerms(1); count > 1)
    return decodePack(decoder, type, count);
  auto copy = [&](auto tag) {
    using T = decltype(tag);
    return lanewise<T, T>(decoder, [](T a) { return a; });
  };
  return type.kind == Type::Predicate ? copy(bool{}) : withUnsigned(type, copy);
}

static Action decodeCvta(Decoder &decoder) {
  bool fromGeneric = decoder.accept("to");
  Space space = decoder.space();
  if (space == Space::Generic)
    fail("needs a state space");
  decoder.require("u64");
  uint64_t shift = fromGeneric ? -windowOf(space) : windowOf(space);
  return lanewise<uint64_t, uint64_t>(decoder,
                                      [=](uint64_t a) { return a + shift; });
}

/// The rank is checked when the address is used, as it may never be.
static Action decodeMapa(Decoder &decoder) {
  decoder.accept("shared::cluster");
  return withUnsigned(decoder.type(), [&](auto tag) {
    using T = decltype(tag);
    return lanewise<T, T, uint32_t>(decoder, [](T address, uint32_t rank) {
      constexpr uint64_t kRankMask = ~kSharedOffsetMask;
      return (address & ~kRankMask) | std::min(rank, 0xffu) << kRankShift;
    });
  });
}

/// A cache policy is opaque, and the simulator has no cache.
static Action decodeCreatePolicy(Decoder &decoder) {
  decoder.require("fractional");
  decoder.requireOneOf({"L2::evict_first", "L2::evict_last", "L2::evict_normal",
                        "L2::evict_unchanged"});
  decoder.acceptOneOf({"L2::evict_first", "L2::evict_unchanged"});
  decoder.require("b64");
  if (decoder.numOperands() == 2)
    decoder.use<float>(1);
  return lanewise<uint64_t>(decoder, [] { return 0; });
}

void fp8gemm::sim::addMoveInstructions(InstructionSet &set) {
  set.opcodes.insert({
      {"mov", decodeMov},
      {"cvta", decodeCvta},
      {"mapa", decodeMapa},
      {"createpolicy", decodeCreatePolicy},
  });
}
