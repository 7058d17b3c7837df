//===- GlobalMemory.h - Checked access to host memory -----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_SIMULATOR_GLOBALMEMORY_H
#define FP8GEMM_LIB_SIMULATOR_GLOBALMEMORY_H

#include "History.h"
#include "fp8gemm/Runtime/Device.h"

#include <string>
#include <unordered_map>
#include <vector>

namespace fp8gemm::sim {

/// The bytes that a launch may touch: the elements of some strided tensors,
/// without the gaps between them.
class GlobalMemory {
public:
  GlobalMemory(const runtime::MemoryRegion *regions, size_t numRegions);

  /// Fails unless every byte is allowed.
  uint8_t *access(uint64_t address, uint64_t bytes, Access kind) const;
  /// Widens the range of the region that holds these bytes, in `trace`.
  void recordWrite(uint64_t address, uint64_t bytes,
                   runtime::KernelTrace &trace) const;
  /// Whether no kernel in flight can have written the byte at `address`.
  bool isConstant(uint64_t address) const;

private:
  /// Runs of contiguous bytes, repeated along some dimensions.
  struct Region {
    struct Dimension {
      uint64_t size, stride;
      /// From the first byte to the last of one slice.
      uint64_t sliceExtent;
    };

    Region(const runtime::MemoryRegion &region, size_t index);
    /// How many contiguous bytes follow `offset`; 0 if it is in no run.
    uint64_t bytesFrom(uint64_t offset, size_t numDimensions) const;

    size_t index;
    uint64_t base, runBytes, extent;
    /// By increasing stride.
    std::vector<Dimension> dimensions;
    bool writable, constant;
  };

  uint64_t allowedBytesFrom(uint64_t address, Access kind) const;
  std::string explainRefusal(uint64_t address) const;

  std::vector<Region> regions;
};

/// The bytes of global memory that a cluster's threads have written, which TMA
/// may touch only after a proxy fence.
class GenericWrites {
public:
  /// Of at most 32 bytes, aligned to their size.
  void record(uint64_t address, uint64_t bytes, Accessor who);
  void checkFenced(uint64_t address, uint64_t bytes, Access kind,
                   Accessor who) const;

private:
  static constexpr uint64_t kSectorBytes = 32;

  struct Sector {
    /// Bit i stands for byte i.
    uint32_t written = 0;
    GenericAccesses writers;
  };

  /// The bits of the bytes of `sector` that lie in the range.
  static uint32_t maskOf(uint64_t sector, uint64_t address, uint64_t bytes);

  std::unordered_map<uint64_t, Sector> sectors;
};

} // namespace fp8gemm::sim

#endif // FP8GEMM_LIB_SIMULATOR_GLOBALMEMORY_H
