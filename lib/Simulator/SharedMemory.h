//===- SharedMemory.h - A CTA's shared memory and its hazards ---*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Asynchronous work claims its bytes from when it is issued until the kernel
// may know that it is done. Hardware can perform it at any moment in between,
// so a conflicting access is a bug whichever came first this time.
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_SIMULATOR_SHAREDMEMORY_H
#define FP8GEMM_LIB_SIMULATOR_SHAREDMEMORY_H

#include "Kernel.h"

#include <algorithm>
#include <vector>

namespace fp8gemm::sim {

/// The unit of swizzling, and of every access by TMA or an MMA.
constexpr uint32_t kChunkBytes = 16;

/// Where a swizzle of 0, 32, 64 or 128 bytes puts an address: the index of its
/// 128-byte line flips bits of its chunk's index.
inline uint32_t swizzle(uint32_t address, uint32_t swizzleBytes) {
  uint32_t flipped = swizzleBytes == 0 ? 0 : swizzleBytes - kChunkBytes;
  return address ^ (address >> 3 & flipped);
}

/// Who makes an access.
struct Accessor {
  /// The warp's index in its cluster.
  uint16_t warp;
  unsigned line;
};

/// TMA and MMAs use the async proxy; all else, cp.async too, the generic one.
enum class Proxy : std::uint8_t { Generic, Async };

class SharedMemory {
public:
  SharedMemory(const Kernel &kernel, uint32_t dynamicBytes,
               unsigned warpsInCluster);

  const uint8_t *read(uint32_t offset, uint32_t size) const;
  uint8_t *write(uint32_t offset, uint32_t size, Accessor who);

  /// Of whole chunks, through the async proxy.
  const uint8_t *beginAsyncRead(uint32_t offset, uint32_t size, Accessor who);
  void endAsyncRead(uint32_t offset, uint32_t size);

  void beginAsyncWrite(uint32_t offset, uint32_t size, Accessor who);
  /// Returns where to put the data.
  uint8_t *endAsyncWrite(uint32_t offset, uint32_t size, Accessor who,
                         Proxy proxy);

  /// fence.proxy.async
  void fenceProxy(Accessor who) { fencedAt[who.warp] = clock++; }
  /// A warp of another CTA, which cannot see who told it to go on, may rely on
  /// the latest fence of any warp.
  void adoptLatestFence(Accessor who) {
    fencedAt[who.warp] = *std::max_element(fencedAt.begin(), fencedAt.end());
  }

  /// Keeps all other accesses away from an mbarrier's bytes.
  void reserveMbarrier(uint32_t offset);
  void releaseMbarrier(uint32_t offset);

private:
  /// Bit i stands for byte i of a chunk.
  using ByteMask = uint16_t;

  struct Chunk {
    ByteMask beingWritten = 0;
    ByteMask mbarrier = 0;
    uint32_t numReaders = 0;
    /// Of the latest asynchronous instruction that claimed it.
    unsigned claimLine = 0;
    /// Of the latest write if that was generic, else 0.
    uint32_t writtenAt = 0;
    Accessor writer{};
  };

  template <typename Fn>
  void forEachChunk(uint32_t offset, uint32_t size, Fn fn) const;
  void checkReadable(uint32_t index, ByteMask touched) const;
  void checkWritable(uint32_t index, ByteMask touched) const;
  std::string describe(uint32_t index, ByteMask touched) const;

  const Kernel &kernel;
  std::vector<uint8_t> bytes;
  std::vector<Chunk> chunks;
  /// Orders generic writes against each warp's latest proxy fence.
  uint32_t clock = 1;
  std::vector<uint32_t> fencedAt;
};

} // namespace fp8gemm::sim

#endif // FP8GEMM_LIB_SIMULATOR_SHAREDMEMORY_H
