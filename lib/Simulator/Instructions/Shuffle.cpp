//===- Shuffle.cpp - Exchanges between a warp's lanes ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Reduction.h"
#include "Warp.h"

using namespace fp8gemm::sim;

/// Calls `fn` with each set of lanes that names the same members, once all of
/// them are here.
template <typename Fn>
static Action collective(Reg<uint32_t> memberMask, Fn fn) {
  return [=](Warp &warp, LaneMask lanes) {
    while (lanes != 0) {
      LaneMask members = warp.registers.get(memberMask, firstLane(lanes));
      LaneMask team = 0;
      warp.forEachLane(lanes, [&](unsigned lane) {
        team |= LaneMask{warp.registers.get(memberMask, lane) == members}
                << lane;
      });
      lanes &= ~team;
      if (warp.converge(team, members))
        fn(warp, team);
    }
  };
}

namespace {
enum class ShuffleMode : std::uint8_t { Up, Down, Butterfly, Index };
} // namespace

/// `control` holds the bound of a segment, and from bit 8 the mask of the lane
/// bits that name the segment.
static std::optional<unsigned> sourceLane(ShuffleMode mode, unsigned lane,
                                          uint32_t operand, uint32_t control) {
  operand %= kWarpSize;
  unsigned segmentBits = (control >> 8) % kWarpSize;
  unsigned segment = lane & segmentBits;
  unsigned bound = segment | (control % kWarpSize & ~segmentBits);
  if (mode == ShuffleMode::Up)
    return lane >= bound + operand ? std::optional(lane - operand)
                                   : std::nullopt;
  unsigned source = segment | (operand & ~segmentBits);
  if (mode != ShuffleMode::Index)
    source = mode == ShuffleMode::Down ? lane + operand : lane ^ operand;
  return source <= bound ? std::optional(source) : std::nullopt;
}

static Action decodeShuffle(Decoder &decoder) {
  auto mode = static_cast<ShuffleMode>(
      decoder.requireOneOf({"up", "down", "bfly", "idx"}));
  decoder.require("b32");
  auto results = decoder.defPair<uint32_t>(0);
  auto value = decoder.use<uint32_t>(1);
  auto operand = decoder.use<uint32_t>(2);
  auto control = decoder.use<uint32_t>(3);
  return collective(decoder.use<uint32_t>(4), [=](Warp &warp, LaneMask lanes) {
    RegisterFile &registers = warp.registers;
    Row values = registers.row(value);
    warp.forEachLane(lanes, [&](unsigned lane) {
      std::optional<unsigned> source =
          sourceLane(mode, lane, registers.get(operand, lane),
                     registers.get(control, lane));
      // What an absent lane gives is undefined, so it is poison.
      unsigned from = source.value_or(lane);
      registers.setBits(results.first, lane,
                        hasLane(lanes, from) ? values[from] : ~0u);
      registers.setBits(results.second, lane, source.has_value());
    });
  });
}

static Action decodeVote(Decoder &decoder) {
  enum Mode : std::uint8_t { All, Any, Uniform, Ballot };
  unsigned mode = decoder.requireOneOf({"all", "any", "uni", "ballot"});
  decoder.require(mode == Ballot ? "b32" : "pred");
  Reg<uint32_t> result{decoder.def(0, mode == Ballot ? 32 : 1)};
  auto predicate = decoder.use<bool>(1);
  return collective(decoder.use<uint32_t>(2), [=](Warp &warp, LaneMask lanes) {
    LaneMask votes = warp.registers.lanesWhere(predicate) & lanes;
    const uint32_t results[] = {votes == lanes, votes != 0,
                                votes == lanes || votes == 0, votes};
    warp.registers.assign(result, lanes,
                          [&](unsigned) { return results[mode]; });
  });
}

static Action decodeRedux(Decoder &decoder) {
  Reduction::Kind kind = Reduction::decodeKind(decoder);
  const Type &type = decoder.type();
  if (type.isFloat() || type.bits != 32)
    unsupportedType(type);
  Reduction reduction(kind, type);
  auto result = decoder.def<uint32_t>(0);
  auto value = decoder.use<uint32_t>(1);
  return collective(decoder.use<uint32_t>(2), [=](Warp &warp, LaneMask lanes) {
    uint32_t total = warp.registers.get(value, firstLane(lanes));
    warp.forEachLane(lanes & (lanes - 1), [&](unsigned lane) {
      total = reduction.apply(total, warp.registers.get(value, lane));
    });
    warp.registers.assign(result, lanes, [&](unsigned) { return total; });
  });
}

static Action decodeElect(Decoder &decoder) {
  auto results = decoder.defPair<uint32_t>(0);
  return collective(decoder.use<uint32_t>(1), [=](Warp &warp, LaneMask lanes) {
    unsigned leader = firstLane(lanes);
    warp.registers.assign(results.first, lanes,
                          [&](unsigned) { return leader; });
    warp.registers.assign(results.second, lanes,
                          [&](unsigned lane) { return lane == leader; });
  });
}

void fp8gemm::sim::addShuffleInstructions(InstructionSet &set) {
  set.opcodes.insert({
      {"shfl.sync", decodeShuffle},
      {"vote.sync", decodeVote},
      {"redux.sync", decodeRedux},
      {"elect.sync", decodeElect},
  });
}
