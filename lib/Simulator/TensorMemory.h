//===- TensorMemory.h - A CTA's tensor memory and its hazards ---*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// As in shared memory, an asynchronous instruction does its work when it is
// issued, and claims its cells until the kernel may know that it is done.
//
// One thread's MMAs and copies form a pipeline, in which an MMA may follow the
// copy that feeds it or an MMA into the same accumulator, and a copy may follow
// the MMAs that read what it replaces.
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_SIMULATOR_TENSORMEMORY_H
#define FP8GEMM_LIB_SIMULATOR_TENSORMEMORY_H

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

namespace fp8gemm::sim {

constexpr unsigned kTensorLanes = 128;
constexpr unsigned kTensorColumns = 512;
/// No instruction touches fewer lanes than a band of this many.
constexpr unsigned kBandLanes = 16;

struct TensorAddress {
  explicit TensorAddress(uint32_t bits)
      : lane(bits >> 16), column(bits & 0xffff) {}

  uint32_t lane, column;
};

struct TensorRegion {
  static constexpr uint8_t kAllBands = 0xff;

  /// Bit i stands for the lanes from 16 i.
  uint8_t bands;
  uint32_t column, numColumns;
};

/// One instruction's use of a region.
struct TensorClaim {
  enum Kind : std::uint8_t { Load, MmaInput, Store, Copy, Accumulator };

  bool reads() const { return kind < Store || accumulates; }
  bool writes() const { return kind >= Store; }

  Kind kind = Load;
  unsigned line = 0;
  /// Of an MMA or a copy: the issuing thread's index in its cluster.
  uint32_t thread = 0;
  /// Of an accumulator: its address and shape.
  std::array<uint32_t, 3> identity{};
  /// Of an accumulator: whether the MMA adds to what is there.
  bool accumulates = false;
};

class TensorMemory {
public:
  /// An alloc, a dealloc or a relinquish_alloc_permit.
  struct Request {
    enum Kind : std::uint8_t { Allocate, Free, Relinquish };

    Kind kind;
    uint32_t address = 0, numColumns = 0;
  };

  /// Fails unless all of the CTA's instructions agree on it.
  void noteCtaGroup(unsigned size);
  bool isPaired() const { return ctaGroup == 2; }

  /// The address of the columns, if so many are free. `choice` picks among the
  /// places, since a CTA that shares its SM need not get column 0.
  std::optional<uint32_t> allocate(uint32_t numColumns, uint64_t choice);
  void free(uint32_t address, uint32_t numColumns);
  /// Ends all use of columns, which either CTA of a pair does by freeing them.
  void revoke(uint32_t column, uint32_t numColumns);
  void relinquishPermit();
  /// Those that have succeeded, in order.
  const std::vector<Request> &requests() const { return history; }
  uint32_t numAllocatedColumns() const;

  /// Fails on a conflict, and if it reads what nothing has written.
  void claim(TensorRegion region, const TensorClaim &claim);
  void release(TensorRegion region, TensorClaim::Kind kind);

  /// The cells of one lane. Only claimed ones may be touched.
  uint32_t *lane(size_t index) { return &cells[index * kTensorColumns]; }

private:
  /// The claims of one kind, and the latest of them.
  struct Claims {
    uint32_t count = 0;
    TensorClaim latest;
  };

  /// One column of one band.
  struct State {
    bool allocated = false, initialized = false;
    Claims loads, mmaInputs, writes;

    Claims &claimsOf(TensorClaim::Kind kind) {
      if (kind == TensorClaim::Load)
        return loads;
      return kind == TensorClaim::MmaInput ? mmaInputs : writes;
    }
  };

  /// Empty until the first allocation.
  std::vector<uint32_t> cells;
  std::vector<State> states;
  std::vector<Request> history, allocations;
  unsigned ctaGroup = 0;
};

} // namespace fp8gemm::sim

#endif // FP8GEMM_LIB_SIMULATOR_TENSORMEMORY_H
