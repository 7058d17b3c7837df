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

#include "History.h"
#include "Kernel.h"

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

/// TMA and MMAs use the async proxy; all else, cp.async too, the generic one.
enum class Proxy : std::uint8_t { Generic, Async };

class SharedMemory {
public:
  SharedMemory(const Kernel &kernel, uint32_t dynamicBytes);

  const uint8_t *read(uint32_t offset, uint32_t size, Accessor who);
  uint8_t *write(uint32_t offset, uint32_t size, Accessor who);

  /// Of whole chunks, through the async proxy.
  const uint8_t *beginAsyncRead(uint32_t offset, uint32_t size, Accessor who);
  void endAsyncRead(uint32_t offset, uint32_t size);

  void beginAsyncWrite(uint32_t offset, uint32_t size, Accessor who,
                       Proxy proxy);
  /// Returns where to put the data.
  uint8_t *endAsyncWrite(uint32_t offset, uint32_t size, Accessor who,
                         Proxy proxy);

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
    /// Its entry in `genericAccesses`; 0 if it has had none.
    uint32_t accesses = 0;
  };

  template <typename Fn>
  void forEachChunk(uint32_t offset, uint32_t size, Fn fn) const;
  void checkReadable(uint32_t index, ByteMask touched) const;
  void checkWritable(uint32_t index, ByteMask touched) const;
  void recordGeneric(uint32_t index, Access kind, Accessor who);
  void checkFenced(uint32_t index, Access kind, Accessor who) const;
  std::string describe(uint32_t index, ByteMask touched) const;

  const Kernel &kernel;
  std::vector<uint8_t> bytes;
  std::vector<Chunk> chunks;
  /// Kept apart, since threads never touch most chunks.
  std::vector<GenericAccesses> genericAccesses;
};

} // namespace fp8gemm::sim

#endif // FP8GEMM_LIB_SIMULATOR_SHAREDMEMORY_H
