//===- TensorMemory.cpp - A CTA's tensor memory and its hazards -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TensorMemory.h"

#include "Error.h"

#include <algorithm>

using namespace fp8gemm::sim;

constexpr unsigned kNumBands = kTensorLanes / kBandLanes;
constexpr uint32_t kMinAllocation = 32;

/// Calls `fn` with the index of each state in a region that is in bounds.
template <typename Fn>
static void forEachState(TensorRegion region, Fn fn) {
  for (unsigned band = 0; band < kNumBands; ++band)
    if (region.bands >> band & 1)
      for (uint32_t i = 0; i < region.numColumns; ++i)
        fn(band * kTensorColumns + region.column + i);
}

static std::string describe(uint32_t index) {
  return concat("lane ", index / kTensorColumns * kBandLanes, ", column ",
                index % kTensorColumns, " of tensor memory");
}

[[noreturn]] static void failInUse(const char *verb, uint32_t index,
                                   const TensorClaim &earlier) {
  constexpr const char *kNames[] = {"ld", "mma", "st", "cp", "mma"};
  fail(verb, " ", describe(index), " while the tcgen05.", kNames[earlier.kind],
       " of line ", earlier.line, " is still ",
       earlier.writes() ? "writing" : "reading", " it");
}

//===----------------------------------------------------------------------===//
// Allocation
//===----------------------------------------------------------------------===//

void TensorMemory::noteCtaGroup(unsigned size) {
  if (ctaGroup != 0 && ctaGroup != size)
    fail("the kernel's other tcgen05 instructions have .cta_group::", ctaGroup);
  ctaGroup = size;
}

std::optional<uint32_t> TensorMemory::allocate(uint32_t numColumns,
                                               uint64_t choice) {
  if (numColumns < kMinAllocation || numColumns > kTensorColumns ||
      (numColumns & (numColumns - 1)) != 0)
    fail("the count of columns must be a power of two from 32 to 512, not ",
         numColumns);
  for (const Request &earlier : history) {
    if (earlier.kind == Request::Relinquish)
      fail("the CTA has relinquished its permit to allocate");
    if (earlier.numColumns < numColumns)
      fail("allocates ", numColumns, " columns after a smaller allocation");
  }
  cells.resize(size_t{kTensorLanes} * kTensorColumns);
  states.resize(size_t{kNumBands} * kTensorColumns);

  uint32_t numPlaces = kTensorColumns / numColumns;
  for (uint32_t i = 0; i < numPlaces; ++i) {
    uint32_t column = (choice + i) % numPlaces * numColumns;
    // No earlier allocation is smaller, so one that overlaps holds this column.
    auto holdsColumn = [&](const Request &other) {
      return column - other.address < other.numColumns;
    };
    if (std::any_of(allocations.begin(), allocations.end(), holdsColumn))
      continue;
    forEachState({TensorRegion::kAllBands, column, numColumns},
                 [&](uint32_t index) { states[index].allocated = true; });
    allocations.push_back({Request::Allocate, column, numColumns});
    history.push_back(allocations.back());
    return column;
  }
  return std::nullopt;
}

void TensorMemory::free(uint32_t address, uint32_t numColumns) {
  auto it = std::find_if(
      allocations.begin(), allocations.end(), [&](const Request &other) {
        return other.address == address && other.numColumns == numColumns;
      });
  if (it == allocations.end())
    fail("the CTA has no allocation of ", numColumns, " columns at ",
         Hex{address});
  allocations.erase(it);
  revoke(address, numColumns);
  history.push_back({Request::Free, address, numColumns});
}

void TensorMemory::revoke(uint32_t column, uint32_t numColumns) {
  if (states.empty())
    return;
  forEachState(
      {TensorRegion::kAllBands, column, numColumns}, [&](uint32_t index) {
        State &state = states[index];
        for (Claims *claims : {&state.writes, &state.mmaInputs, &state.loads})
          if (claims->count != 0)
            failInUse("frees", index, claims->latest);
        state = {};
      });
}

void TensorMemory::relinquishPermit() {
  history.push_back({Request::Relinquish});
}

uint32_t TensorMemory::numAllocatedColumns() const {
  uint32_t count = 0;
  for (const Request &allocation : allocations)
    count += allocation.numColumns;
  return count;
}

//===----------------------------------------------------------------------===//
// Claims
//===----------------------------------------------------------------------===//

/// Whether `later` may be issued while `earlier` is in flight on a cell.
static bool mayFollow(const TensorClaim &earlier, const TensorClaim &later) {
  if (!earlier.writes() && !later.writes())
    return true;
  if (earlier.thread != later.thread)
    return false;
  if (earlier.kind == TensorClaim::Accumulator)
    return later.kind == earlier.kind && later.identity == earlier.identity;
  auto feedsMmas = [](const TensorClaim &claim) {
    return claim.kind == TensorClaim::Copy ||
           claim.kind == TensorClaim::MmaInput;
  };
  return feedsMmas(earlier) && feedsMmas(later);
}

void TensorMemory::claim(TensorRegion region, const TensorClaim &claim) {
  if (states.empty() || region.column + region.numColumns > kTensorColumns)
    fail("accesses columns ", region.column, " to ",
         region.column + region.numColumns - 1,
         " of tensor memory, some of which are not allocated");
  forEachState(region, [&](uint32_t index) {
    State &state = states[index];
    if (!state.allocated)
      fail("accesses ", describe(index), ", which is not allocated");
    for (Claims *claims : {&state.writes, &state.mmaInputs, &state.loads})
      if (claims->count != 0 && !mayFollow(claims->latest, claim))
        failInUse(claim.writes() ? "overwrites" : "reads", index,
                  claims->latest);
    if (claim.reads() && !state.initialized)
      fail("reads ", describe(index), ", which nothing has written");
    state.initialized = true;
    Claims &own = state.claimsOf(claim.kind);
    own = {own.count + 1, claim};
  });
}

void TensorMemory::release(TensorRegion region, TensorClaim::Kind kind) {
  forEachState(region,
               [&](uint32_t index) { --states[index].claimsOf(kind).count; });
}
