//===- Memory.h - From a thread's address to its bytes ----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_SIMULATOR_MEMORY_H
#define FP8GEMM_LIB_SIMULATOR_MEMORY_H

#include "Cluster.h"

namespace fp8gemm::sim {

struct SharedLocation {
  Cta *cta;
  uint32_t offset;
};

/// Fails unless the address is aligned and belongs to a running CTA that its
/// space can reach.
SharedLocation locateShared(Warp &warp, const Address &address, unsigned lane,
                            uint32_t alignment);

/// The same, for instructions that reach only their own CTA.
uint32_t locateOwnShared(Warp &warp, const Address &address, unsigned lane,
                         uint32_t alignment);

/// Fails unless the bits of `ranks` name some CTAs of the cluster.
void checkMulticastMask(const Cluster &cluster, uint32_t ranks);

uint8_t *accessGlobal(Warp &warp, uint64_t address, uint64_t bytes,
                      uint32_t alignment, Access kind,
                      Proxy proxy = Proxy::Generic);

/// Checked, naturally aligned accesses in any space.
const uint8_t *readMemory(Warp &warp, const Address &address, unsigned lane,
                          uint32_t bytes);
uint8_t *writeMemory(Warp &warp, const Address &address, unsigned lane,
                     uint32_t bytes);

/// Reads the 128 bytes of a tensor map.
const uint8_t *readTensorMap(Warp &warp, const Address &address, unsigned lane);

} // namespace fp8gemm::sim

#endif // FP8GEMM_LIB_SIMULATOR_MEMORY_H
