//===- Tcgen05LoadStore.cpp - Between registers and tensor memory ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A warp reaches only its own quarter of the lanes: all 32 of them, or either
// half. To keep the two meanings apart, a lane of the warp is a thread here.
//
//===----------------------------------------------------------------------===//

#include "Tcgen05.h"

using namespace fp8gemm::sim;

namespace {

/// Relative to the instruction's address.
struct Cell {
  unsigned lane, column;
};

struct Shape {
  unsigned numLanes;
  /// For each repetition.
  unsigned numRegisters, numColumns;
  Cell (*cellOf)(unsigned thread, unsigned reg);
};

/// In the order in which `Transfer` names them.
constexpr Shape kShapes[] = {
    {16, 1, 1, [](unsigned t, unsigned r) { return Cell{t % 16, r}; }},
    {32, 1, 1, [](unsigned t, unsigned r) { return Cell{t, r}; }},
    {16, 1, 2,
     [](unsigned t, unsigned r) {
       return Cell{t / 4 + t % 2 * 8, 2 * r + t / 2 % 2};
     }},
    {16, 2, 4,
     [](unsigned t, unsigned r) {
       return Cell{t / 4 + r % 2 * 8, r / 2 * 4 + t % 4};
     }},
    {16, 4, 8,
     [](unsigned t, unsigned r) {
       return Cell{t / 4 + r / 2 % 2 * 8, r / 4 * 8 + t % 4 * 2 + r % 2};
     }},
};

class Transfer {
public:
  Transfer(Decoder &decoder, TensorClaim::Kind kind);
  void operator()(Warp &warp, LaneMask lanes) const;

private:
  void claim(Warp &warp, TensorAddress start) const;

  TensorClaim::Kind kind;
  TensorOperand address;
  const Shape *shape;
  unsigned numColumns;
  /// Of 16x32bx2: how many columns further the upper 16 threads are.
  std::optional<uint32_t> split;
  std::vector<Register> registers;
};

} // namespace

static void requireWarpWideForm(Decoder &decoder) {
  requireTensorMemory(decoder);
  decoder.require("sync");
  decoder.require("aligned");
}

Transfer::Transfer(Decoder &decoder, TensorClaim::Kind kind)
    : kind(kind), address(decoder, kind == TensorClaim::Load ? 1 : 0) {
  requireWarpWideForm(decoder);
  decoder.require("b32");
  shape = &kShapes[decoder.requireOneOf(
      {"16x32bx2", "32x32b", "16x64b", "16x128b", "16x256b"})];
  unsigned repetitions =
      1 << decoder.requireOneOf(
          {"x1", "x2", "x4", "x8", "x16", "x32", "x64", "x128"});
  numColumns = repetitions * shape->numColumns;
  unsigned count = repetitions * shape->numRegisters;
  if (count > 128)
    fail("it would move more than 128 registers");

  bool loads = kind == TensorClaim::Load;
  if (shape == &kShapes[0])
    split = decoder.immediate(loads ? 2 : 1, 0, kTensorColumns - 1);
  registers = loads ? decoder.defs(0, count, 32)
                    : decoder.uses(split ? 2 : 1, count, 32);
}

void Transfer::claim(Warp &warp, TensorAddress start) const {
  unsigned quarter = warp.index % kWarpsPerGroup * kWarpSize;
  if (start.lane < quarter ||
      start.lane + shape->numLanes > quarter + kWarpSize)
    fail("accesses lanes ", start.lane, " to ",
         start.lane + shape->numLanes - 1,
         " of tensor memory, but this warp reaches only ", quarter, " to ",
         quarter + kWarpSize - 1);
  if (start.lane % kBandLanes != 0)
    fail("the first lane must be a multiple of 16, not ", start.lane);

  TensorMemory &memory = warp.cta.tensorMemory;
  auto claimFrom = [&](uint32_t column) {
    unsigned bands = shape->numLanes == kBandLanes ? 0b01 : 0b11;
    TensorRegion region{static_cast<uint8_t>(bands << start.lane / kBandLanes),
                        column, numColumns};
    memory.claim(region, {kind, warp.instruction().line});
    (kind == TensorClaim::Load ? warp.tensorLoads : warp.tensorStores)
        .push([&memory, region, kind = kind] { memory.release(region, kind); });
  };
  claimFrom(start.column);
  if (split)
    claimFrom(start.column + *split);
}

void Transfer::operator()(Warp &warp, LaneMask lanes) const {
  if (!warp.convergeWholeWarp(lanes))
    return;
  TensorAddress start(address.read(warp, lanes));
  claim(warp, start);
  for (unsigned r = 0; r < registers.size(); ++r) {
    Row &values = warp.registers.row(registers[r]);
    for (unsigned thread = 0; thread < kWarpSize; ++thread) {
      Cell cell = shape->cellOf(thread, r);
      uint32_t column =
          start.column + cell.column + thread / 16 * split.value_or(0);
      uint32_t &stored =
          warp.cta.tensorMemory.lane(start.lane + cell.lane)[column];
      if (kind == TensorClaim::Load)
        values[thread] = stored;
      else
        stored = values[thread];
    }
    if (kind == TensorClaim::Load)
      warp.asyncRegisters.claimForLoad(registers[r],
                                       warp.tensorLoads.numCommitted());
  }
  warp.cta.cluster.launch.steps += 4 * registers.size();
}

static Action decodeWait(Decoder &decoder, GroupQueue Warp::*member) {
  requireWarpWideForm(decoder);
  return [member](Warp &warp, LaneMask lanes) {
    if (!warp.convergeWholeWarp(lanes))
      return;
    GroupQueue &queue = warp.*member;
    queue.commit();
    queue.completeGroups(queue.numCommitted());
    warp.asyncRegisters.awaitGroups(warp.tensorLoads.numCommitted());
  };
}

void fp8gemm::sim::addTcgen05LoadStoreInstructions(InstructionSet &set) {
  set.opcodes.insert({
      {"tcgen05.ld",
       [](Decoder &d) -> Action { return Transfer(d, TensorClaim::Load); }},
      {"tcgen05.st",
       [](Decoder &d) -> Action { return Transfer(d, TensorClaim::Store); }},
      {"tcgen05.wait::ld",
       [](Decoder &d) { return decodeWait(d, &Warp::tensorLoads); }},
      {"tcgen05.wait::st",
       [](Decoder &d) { return decodeWait(d, &Warp::tensorStores); }},
  });
}
