//===- SharedMemory.cpp - A CTA's shared memory and its hazards -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "SharedMemory.h"

#include "Addresses.h"
#include "Mbarrier.h"

#include <algorithm>

using namespace fp8gemm::sim;

/// NaN in every floating-point format.
constexpr uint8_t kPoison = 0xff;

SharedMemory::SharedMemory(const Kernel &kernel, uint32_t dynamicBytes)
    : kernel(kernel), bytes(kernel.dynamicSharedOffset + dynamicBytes, kPoison),
      chunks(alignTo(bytes.size(), kChunkBytes) / kChunkBytes),
      genericAccesses(1) {}

/// Checks the bounds, and calls `fn` with the index of each chunk in the range
/// and the bytes of it that the range covers.
template <typename Fn>
void SharedMemory::forEachChunk(uint32_t offset, uint32_t size, Fn fn) const {
  if (offset < kReservedSharedBytes || uint64_t{offset} + size > bytes.size())
    fail("shared access of ", size, " bytes at ", kernel.describeShared(offset),
         " is out of bounds: shared memory ends at ",
         kernel.describeShared(bytes.size()));
  for (uint32_t end = offset + size; offset < end;) {
    uint32_t first = offset % kChunkBytes;
    uint32_t count = std::min(kChunkBytes - first, end - offset);
    fn(offset / kChunkBytes,
       static_cast<ByteMask>(((1u << count) - 1) << first));
    offset += count;
  }
}

std::string SharedMemory::describe(uint32_t index, ByteMask touched) const {
  return kernel.describeShared(index * kChunkBytes + __builtin_ctz(touched));
}

inline void SharedMemory::checkReadable(uint32_t index,
                                        ByteMask touched) const {
  const Chunk &chunk = chunks[index];
  if (chunk.beingWritten & touched)
    fail("accesses ", describe(index, touched),
         " while the asynchronous copy of line ", chunk.claimLine,
         " is still writing it");
  if (chunk.mbarrier & touched)
    fail("accesses ", describe(index, touched), ", which holds an mbarrier");
}

inline void SharedMemory::checkWritable(uint32_t index,
                                        ByteMask touched) const {
  checkReadable(index, touched);
  if (chunks[index].numReaders != 0)
    fail("overwrites ", describe(index, touched),
         " while the MMA or bulk copy of line ", chunks[index].claimLine,
         " is still reading it");
}

void SharedMemory::recordGeneric(uint32_t index, Access kind, Accessor who) {
  uint32_t &entry = chunks[index].accesses;
  if (entry == 0) {
    entry = genericAccesses.size();
    genericAccesses.emplace_back();
  }
  genericAccesses[entry].record(kind, who);
}

inline void SharedMemory::checkFenced(uint32_t index, Access kind,
                                      Accessor who) const {
  uint32_t entry = chunks[index].accesses;
  if (entry == 0)
    return;
  std::string missing =
      genericAccesses[entry].findMissingFence(Space::Shared, kind, who);
  if (!missing.empty())
    fail(kind == Access::Read ? "reads " : "overwrites ",
         kernel.describeShared(index * kChunkBytes), " ", missing);
}

const uint8_t *SharedMemory::read(uint32_t offset, uint32_t size,
                                  Accessor who) {
  forEachChunk(offset, size, [&](uint32_t index, ByteMask touched) {
    recordGeneric(index, Access::Read, who);
    checkReadable(index, touched);
  });
  return bytes.data() + offset;
}

uint8_t *SharedMemory::write(uint32_t offset, uint32_t size, Accessor who) {
  forEachChunk(offset, size, [&](uint32_t index, ByteMask touched) {
    checkWritable(index, touched);
    recordGeneric(index, Access::Write, who);
  });
  return bytes.data() + offset;
}

const uint8_t *SharedMemory::beginAsyncRead(uint32_t offset, uint32_t size,
                                            Accessor who) {
  forEachChunk(offset, size, [&](uint32_t index, ByteMask touched) {
    checkReadable(index, touched);
    checkFenced(index, Access::Read, who);
    Chunk &chunk = chunks[index];
    ++chunk.numReaders;
    chunk.claimLine = who.line;
  });
  return bytes.data() + offset;
}

void SharedMemory::endAsyncRead(uint32_t offset, uint32_t size) {
  forEachChunk(offset, size,
               [&](uint32_t index, ByteMask) { --chunks[index].numReaders; });
}

void SharedMemory::beginAsyncWrite(uint32_t offset, uint32_t size, Accessor who,
                                   Proxy proxy) {
  forEachChunk(offset, size, [&](uint32_t index, ByteMask touched) {
    checkWritable(index, touched);
    if (proxy == Proxy::Async)
      checkFenced(index, Access::Write, who);
    chunks[index].beingWritten |= touched;
    chunks[index].claimLine = who.line;
  });
}

uint8_t *SharedMemory::endAsyncWrite(uint32_t offset, uint32_t size,
                                     Accessor who, Proxy proxy) {
  forEachChunk(offset, size, [&](uint32_t index, ByteMask touched) {
    chunks[index].beingWritten &= ~touched;
    if (proxy == Proxy::Generic)
      recordGeneric(index, Access::Write, who);
    else
      genericAccesses[chunks[index].accesses].clear();
  });
  return bytes.data() + offset;
}

void SharedMemory::reserveMbarrier(uint32_t offset) {
  forEachChunk(offset, Mbarrier::kBytes, [&](uint32_t index, ByteMask touched) {
    checkWritable(index, touched);
    chunks[index].mbarrier |= touched;
  });
}

void SharedMemory::releaseMbarrier(uint32_t offset) {
  forEachChunk(offset, Mbarrier::kBytes, [&](uint32_t index, ByteMask touched) {
    chunks[index].mbarrier &= ~touched;
  });
}
