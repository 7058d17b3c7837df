//===- SortSlots.cpp - A counting sort of a layer's slots -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each CTA places its own share of the slots, but first counts all of them.
// That is little work beside the layer's, and so no CTA waits for another.
//
//===----------------------------------------------------------------------===//

#include "TileScheduler/GroupChecks.h"
#include "TileScheduler/GroupTable.h"
#include "fp8gemm/IR/MoeOps.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// The ids that a thread loads before it waits for the first.
static constexpr int64_t kIdsInFlight = 8;

/// There is one for each expert.
static constexpr int64_t kSortThreads = kMaxExperts;

namespace {
class SlotSorter {
public:
  SlotSorter(ImplicitLocOpBuilder &b, SortSlotsOp op, ValueRange matrices);
  void build();

private:
  /// In shared memory, for each expert: its slots before the CTA's own, its
  /// other slots, and the next row that the CTA gives out. Then each warp's
  /// sum.
  enum Table { Earlier, Later, NextRow, WarpSums };

  Value getEntry(Value table, Int index);
  Value getEntry(Table table, Int index) {
    return getEntry(Value(Int(b, table)), index);
  }
  Int increment(Value entry);
  Int loadExpert(Int slot);
  void countSlots(Int begin);
  void findFirstRows();
  void placeSlots(Int begin, Int end);

  ImplicitLocOpBuilder &b;
  Matrix ids, counts, tokens, rows;
  int64_t experts;
  Value map, memory;
  Int topK, slots, thread;
};
} // namespace

SlotSorter::SlotSorter(ImplicitLocOpBuilder &b, SortSlotsOp op,
                       ValueRange matrices)
    : b(b), ids(b, matrices.front()), counts(b, matrices.end()[-3]),
      tokens(b, matrices.end()[-2]), rows(b, matrices.back()),
      experts(op.getCounts().getType().getDimSize(0)),
      map(op.getMap() ? matrices[1] : Value()),
      memory(AllocOp::create(
          b, (WarpSums * kSortThreads + kWarpSize) * sizeof(int32_t),
          /*alignment=*/sizeof(int32_t))),
      topK(ids.getSize(1)), slots(ids.getSize(0) * topK),
      thread(getThreadId(b)) {}

Value SlotSorter::getEntry(Value table, Int index) {
  return addBytes(b, memory,
                  (Int(b, table) * kSortThreads + index) * sizeof(int32_t));
}

/// Gives the entry's old value.
Int SlotSorter::increment(Value entry) {
  return {b,
          LLVM::AtomicRMWOp::create(b, LLVM::AtomicBinOp::add, entry, Int(b, 1),
                                    LLVM::AtomicOrdering::monotonic, "block")};
}

/// Gives `experts` for a slot that has none. Read as unsigned, a negative id is
/// past the end too.
Int SlotSorter::loadExpert(Int slot) {
  auto limit = [](Int id, Int most) {
    unsigned bits = Value(id).getType().getIntOrFloatBitWidth();
    return id.min(most.resize(bits)).resize(32);
  };
  Int token = slot / topK, none(b, experts);
  Int id(b, LLVM::LoadOp::create(b, ids.getElementType(),
                                 ids.getAddress(token, slot % topK)));
  if (!map)
    return limit(id, none);
  Int size = Matrix(b, map).getSize(0);
  id = limit(id, size);
  Int expert = limit(loadGroupValue(b, map, id.min(size - 1)), none);
  return (id < size).select(expert, none);
}

void SlotSorter::countSlots(Int begin) {
  emitFor(
      b, thread, slots, Int(b, kIdsInFlight * kSortThreads), [&](Int first) {
        SmallVector<std::pair<Int, Int>> loaded;
        for (int64_t i = 0; i < kIdsInFlight; ++i) {
          Int slot = first + i * kSortThreads;
          loaded.emplace_back(slot, loadExpert(slot.min(slots - 1)));
        }
        for (const std::pair<Int, Int> &each : loaded) {
          Int slot = each.first, expert = each.second;
          Int isSlot = slot < slots;
          emitIf(b, isSlot & (expert < experts), [&] {
            Int earlier(b, Earlier), later(b, Later);
            increment(getEntry((slot < begin).select(earlier, later), expert));
          });
        }
      });
}

/// Thread e scans expert e: within its warp first, and then across the warps.
void SlotSorter::findFirstRows() {
  auto add = [](Int x, Int y) { return x + y; };
  Int zero(b, 0), lane = getLaneId(b), warp = thread / kWarpSize;
  Int later = loadInt(b, getEntry(Later, thread));
  Int count = loadInt(b, getEntry(Earlier, thread)) + later;
  Int end = scanWarp(b, count, zero, add);
  emitIf(b, lane == kWarpSize - 1,
         [&] { LLVM::StoreOp::create(b, end, getEntry(WarpSums, warp)); });
  Int isFirstCta = getCtaId(b) == 0;
  emitIf(b, isFirstCta & (thread < experts),
         [&] { LLVM::StoreOp::create(b, count, counts.getAddress(thread)); });
  NVVM::Barrier0Op::create(b);

  Int sum = loadInt(b, getEntry(WarpSums, lane.min(warp)));
  Int before(b, NVVM::ReduxOp::create(b, b.getI32Type(),
                                      (lane < warp).select(sum, zero),
                                      NVVM::ReduxKind::ADD, Int(b, -1)));
  Int row = before + end - later;
  LLVM::StoreOp::create(b, row, getEntry(NextRow, thread));
}

void SlotSorter::placeSlots(Int begin, Int end) {
  Int first = begin + thread;
  emitFor(b, first, end, Int(b, kSortThreads), [&](Int slot) {
    Int expert = loadExpert(slot), token = slot / topK;
    auto place = [&]() -> SmallVector<Value> {
      Int row = increment(getEntry(NextRow, expert));
      LLVM::StoreOp::create(b, token, tokens.getAddress(row));
      return {row};
    };
    Value row =
        emitChoice(b, expert < experts, place, [&]() -> SmallVector<Value> {
          return {Int(b, -1)};
        }).front();
    LLVM::StoreOp::create(b, row, rows.getAddress(token, slot % topK));
  });
}

void SlotSorter::build() {
  Int ctas(b, NVVM::GridDimXOp::create(b, b.getI32Type()));
  Int share = (slots + ctas - 1) / ctas;
  Int begin = getCtaId(b) * share;
  for (Table table : {Earlier, Later}) {
    Value entry = getEntry(table, thread);
    LLVM::StoreOp::create(b, Int(b, 0), entry);
  }
  NVVM::Barrier0Op::create(b);
  awaitPreviousKernel(b);
  releaseNextKernel(b);
  countSlots(begin);
  NVVM::Barrier0Op::create(b);
  findFirstRows();
  NVVM::Barrier0Op::create(b);
  placeSlots(begin, (begin + share).min(slots));
}

void fp8gemm::lowerSortSlots(SortSlotsOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Int slots = getSize(b, op.getTokensInit(), 0), sms(b, SmCountOp::create(b));
  Int ctas = slots.ceilDiv(kSortThreads).min(sms);
  SmallVector<Value> inputs = {op.getIds()};
  if (op.getMap())
    inputs.push_back(op.getMap());
  auto kernel = KernelOp::create(
      b, "sort_slots", inputs,
      ValueRange{op.getCountsInit(), op.getTokensInit(), op.getRowsInit()});
  kernel.getGridMutable().assign(Value(ctas));
  kernel.setThreads(kSortThreads);
  b.setInsertionPointToStart(kernel.getBody());
  SlotSorter(b, op, kernel.getBody()->getArguments()).build();
  op->replaceAllUsesWith(kernel);
  op.erase();
}
