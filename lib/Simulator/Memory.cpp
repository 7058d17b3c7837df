//===- Memory.cpp - From a thread's address to its bytes ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Memory.h"

using namespace fp8gemm;
using namespace fp8gemm::sim;

namespace {

/// An address in a space that is not the generic one.
struct Resolved {
  Space space;
  uint64_t address;
};

} // namespace

static void checkAlignment(uint64_t address, uint32_t alignment) {
  if ((address & (alignment - 1)) != 0)
    fail("misaligned address ", Hex{address}, ": it must be a multiple of ",
         alignment);
}

static Resolved resolve(const Warp &warp, const Address &operand, unsigned lane,
                        uint32_t alignment) {
  uint64_t address = operand.in(warp.registers, lane);
  Space space =
      operand.space == Space::Generic ? spaceOf(address) : operand.space;
  if (space != Space::Global)
    address = static_cast<uint32_t>(address);
  checkAlignment(address, alignment);
  return {space, address};
}

static SharedLocation locate(Warp &warp, Resolved where) {
  uint64_t rank = where.address >> kRankShift;
  uint32_t offset = where.address & kSharedOffsetMask;
  if (rank == warp.cta.rank)
    return {&warp.cta, offset};
  if (where.space == Space::Shared)
    fail("shared address ", Hex{where.address},
         " is out of bounds: it is not in this CTA");
  if (rank >= warp.cta.cluster.ctas.size())
    fail("shared address ", Hex{where.address},
         " is out of bounds: the cluster has no CTA of rank ", rank);
  Cta &peer = warp.cta.cluster.ctas[rank];
  peer.checkRunning();
  return {&peer, offset};
}

SharedLocation sim::locateShared(Warp &warp, const Address &address,
                                 unsigned lane, uint32_t alignment) {
  Resolved where = resolve(warp, address, lane, alignment);
  if (where.space != Space::Shared && where.space != Space::SharedCluster)
    fail("address ", Hex{where.address}, " is not in shared memory");
  return locate(warp, where);
}

uint32_t sim::locateOwnShared(Warp &warp, const Address &address, unsigned lane,
                              uint32_t alignment) {
  SharedLocation location = locateShared(warp, address, lane, alignment);
  if (location.cta != &warp.cta)
    fail("cannot reach the shared memory of another CTA");
  return location.offset;
}

void sim::checkMulticastMask(const Cluster &cluster, uint32_t ranks) {
  if (ranks == 0 || ranks >> cluster.ctas.size() != 0)
    fail("the multicast mask ", Hex{ranks}, " does not fit a cluster of ",
         cluster.ctas.size());
}

/// Whether the previous kernel has waited for all others, and left these bytes
/// alone.
static bool isSettled(const runtime::KernelTrace *previous, uint64_t address,
                      uint64_t bytes) {
  return previous && previous->hasWaited &&
         std::none_of(previous->written.begin(), previous->written.end(),
                      [&](std::pair<uint64_t, uint64_t> range) {
                        return range.first < address + bytes &&
                               address < range.second;
                      });
}

uint8_t *sim::accessGlobal(Warp &warp, uint64_t address, uint64_t bytes,
                           uint32_t alignment, Access kind, Proxy proxy) {
  Cluster &cluster = warp.cta.cluster;
  const GlobalMemory &global = cluster.launch.global;
  checkAlignment(address, alignment);
  if (uint64_t offset = address - kReportAddress;
      offset < sizeof(runtime::Report) &&
      offset + bytes <= sizeof(runtime::Report))
    return reinterpret_cast<uint8_t *>(&cluster.launch.report) + offset;
  uint8_t *memory = global.access(address, bytes, kind);

  if (cluster.launch.config.dependent &&
      !warp.history.followsPreviousKernel()) {
    if (kind == Access::Write)
      fail("a dependent launch writes global memory before "
           "griddepcontrol.wait");
    if (!global.isConstant(address) &&
        !isSettled(cluster.launch.config.trace, address, bytes))
      fail("a dependent launch reads what an earlier kernel may still write, "
           "before griddepcontrol.wait");
  }
  if (kind == Access::Write)
    global.recordWrite(address, bytes, cluster.launch.trace);
  if (proxy == Proxy::Async)
    cluster.genericWrites.checkFenced(address, bytes, kind, warp.accessor());
  else if (kind == Access::Write && warp.kernel.hasBulkCopies)
    cluster.genericWrites.record(address, bytes, warp.accessor());
  return memory;
}

static uint8_t *accessLocal(Warp &warp, uint64_t offset, unsigned lane,
                            uint32_t bytes) {
  uint64_t size = warp.kernel.localBytes;
  if (offset + bytes > size)
    fail("local access of ", bytes, " bytes at ", offset,
         " is out of bounds: a thread has ", size);
  return &warp.local[lane * size + offset];
}

static const uint8_t *read(Warp &warp, Resolved where, unsigned lane,
                           uint32_t bytes) {
  switch (where.space) {
  case Space::Global:
    return accessGlobal(warp, where.address, bytes, 1, Access::Read);
  case Space::Local:
    return accessLocal(warp, where.address, lane, bytes);
  case Space::Param: {
    const std::vector<uint8_t> &all = warp.cta.cluster.launch.parameters;
    if (where.address + bytes > all.size())
      fail("read of ", bytes, " bytes at ", where.address,
           " is out of bounds: the parameters take ", all.size());
    return &all[where.address];
  }
  default:
    auto [cta, offset] = locate(warp, where);
    return cta->shared.read(offset, bytes, warp.accessor());
  }
}

const uint8_t *sim::readMemory(Warp &warp, const Address &address,
                               unsigned lane, uint32_t bytes) {
  return read(warp, resolve(warp, address, lane, bytes), lane, bytes);
}

uint8_t *sim::writeMemory(Warp &warp, const Address &address, unsigned lane,
                          uint32_t bytes) {
  Resolved where = resolve(warp, address, lane, bytes);
  switch (where.space) {
  case Space::Global:
    return accessGlobal(warp, where.address, bytes, 1, Access::Write);
  case Space::Local:
    return accessLocal(warp, where.address, lane, bytes);
  case Space::Param:
    fail("a kernel's parameters are read-only");
  default:
    auto [cta, offset] = locate(warp, where);
    return cta->shared.write(offset, bytes, warp.accessor());
  }
}

const uint8_t *sim::readTensorMap(Warp &warp, const Address &address,
                                  unsigned lane) {
  Resolved where = resolve(warp, address, lane, alignof(runtime::TensorMap));
  if (where.space != Space::Param && where.space != Space::Global)
    fail("a tensor map must be a parameter or in global memory");
  return read(warp, where, lane, sizeof(runtime::TensorMap));
}
