//===- GlobalMemory.cpp - Checked access to host memory -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "GlobalMemory.h"

#include "Error.h"

#include <algorithm>

using namespace fp8gemm;
using namespace fp8gemm::sim;

GlobalMemory::Region::Region(const runtime::MemoryRegion &region, size_t index)
    : index(index), base(region.address), runBytes(region.elementBytes),
      extent(runBytes), writable(region.writable), constant(region.constant) {
  std::vector<std::pair<uint64_t, uint64_t>> stridesAndSizes;
  for (int d = 0; d < region.rank; ++d) {
    uint64_t size = region.sizes[d];
    uint64_t stride = static_cast<uint64_t>(region.strides[d]) * runBytes;
    if (region.strides[d] < 0) {
      base += stride * (size - 1);
      stride = -stride;
    }
    if (size > 1 && stride != 0)
      stridesAndSizes.emplace_back(stride, size);
  }
  std::sort(stridesAndSizes.begin(), stridesAndSizes.end());

  for (auto [stride, size] : stridesAndSizes) {
    if (dimensions.empty() && stride <= runBytes)
      runBytes += stride * (size - 1);
    else
      dimensions.push_back({size, stride, extent});
    extent += stride * (size - 1);
  }
}

uint64_t GlobalMemory::Region::bytesFrom(uint64_t offset,
                                         size_t numDimensions) const {
  if (numDimensions == 0)
    return offset < runBytes ? runBytes - offset : 0;
  // Unless slices interleave, only the last one that starts in time can match.
  const Dimension &outer = dimensions[numDimensions - 1];
  uint64_t numStarted = std::min(offset / outer.stride + 1, outer.size);
  for (uint64_t i = numStarted; i > 0; --i) {
    uint64_t inSlice = offset - (i - 1) * outer.stride;
    if (inSlice >= outer.sliceExtent)
      break;
    if (uint64_t bytes = bytesFrom(inSlice, numDimensions - 1))
      return bytes;
  }
  return 0;
}

GlobalMemory::GlobalMemory(const runtime::MemoryRegion *regions,
                           size_t numRegions) {
  for (size_t i = 0; i < numRegions; ++i) {
    const runtime::MemoryRegion &region = regions[i];
    if (region.rank < 0 || region.rank > runtime::kMaxRank ||
        region.elementBytes < 1)
      fail("region ", i, " has an invalid rank or element size");
    if (std::all_of(region.sizes.begin(), region.sizes.begin() + region.rank,
                    [](int64_t size) { return size > 0; }))
      this->regions.emplace_back(region, i);
  }
}

uint64_t GlobalMemory::allowedBytesFrom(uint64_t address, Access kind) const {
  for (const Region &region : regions) {
    uint64_t offset = address - region.base;
    if (offset >= region.extent || (kind == Access::Write && !region.writable))
      continue;
    if (uint64_t bytes = region.bytesFrom(offset, region.dimensions.size()))
      return bytes;
  }
  return 0;
}

uint8_t *GlobalMemory::access(uint64_t address, uint64_t bytes,
                              Access kind) const {
  for (uint64_t checked = 0; checked < bytes;) {
    uint64_t allowed = allowedBytesFrom(address + checked, kind);
    if (allowed == 0)
      fail("global ", kind == Access::Read ? "read" : "write", " of ", bytes,
           " bytes at ", Hex{address}, " is ",
           explainRefusal(address + checked));
    checked += allowed;
  }
  // NOLINTNEXTLINE(performance-no-int-to-ptr): a kernel's pointers are numbers.
  return reinterpret_cast<uint8_t *>(address);
}

void GlobalMemory::recordWrite(uint64_t address, uint64_t bytes,
                               runtime::KernelTrace &trace) const {
  trace.written.resize(regions.size(), {UINT64_MAX, 0});
  for (size_t i = 0; i < regions.size(); ++i)
    if (address - regions[i].base < regions[i].extent)
      trace.written[i] = {std::min(trace.written[i].first, address),
                          std::max(trace.written[i].second, address + bytes)};
}

bool GlobalMemory::isConstant(uint64_t address) const {
  return std::any_of(regions.begin(), regions.end(), [&](const Region &region) {
    return region.constant && region.bytesFrom(address - region.base,
                                               region.dimensions.size()) != 0;
  });
}

std::string GlobalMemory::explainRefusal(uint64_t address) const {
  const Region *below = nullptr;
  for (const Region &region : regions) {
    uint64_t offset = address - region.base;
    if (region.bytesFrom(offset, region.dimensions.size()) != 0)
      return concat("in region ", region.index, ", which is read-only");
    if (region.base <= address && (!below || region.base > below->base))
      below = &region;
  }
  if (!below)
    return "out of bounds: it is below every region";
  uint64_t offset = address - below->base;
  if (offset < below->extent)
    return concat("out of bounds: byte ", offset, " of region ", below->index,
                  " is padding between its rows");
  return concat("out of bounds: it reaches byte ", offset, " of region ",
                below->index, ", which ends at ", below->extent);
}

uint32_t GenericWrites::maskOf(uint64_t sector, uint64_t address,
                               uint64_t bytes) {
  uint64_t start = sector * kSectorBytes;
  uint64_t first = std::max(address, start) - start;
  uint64_t end = std::min(address + bytes - start, kSectorBytes);
  return (uint64_t{1} << end) - (uint64_t{1} << first);
}

void GenericWrites::record(uint64_t address, uint64_t bytes, Accessor who) {
  Sector &sector = sectors[address / kSectorBytes];
  sector.written |= maskOf(address / kSectorBytes, address, bytes);
  sector.writers.record(Access::Write, who);
}

void GenericWrites::checkFenced(uint64_t address, uint64_t bytes, Access kind,
                                Accessor who) const {
  if (sectors.empty())
    return;
  for (uint64_t i = address / kSectorBytes; i * kSectorBytes < address + bytes;
       ++i) {
    auto it = sectors.find(i);
    if (it == sectors.end() ||
        (it->second.written & maskOf(i, address, bytes)) == 0)
      continue;
    std::string missing =
        it->second.writers.findMissingFence(Space::Global, kind, who);
    if (!missing.empty())
      fail("accesses global memory at ", Hex{address}, " ", missing);
  }
}
