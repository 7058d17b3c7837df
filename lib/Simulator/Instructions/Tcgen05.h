//===- Tcgen05.h - What the tcgen05 instructions share ----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_SIMULATOR_INSTRUCTIONS_TCGEN05_H
#define FP8GEMM_LIB_SIMULATOR_INSTRUCTIONS_TCGEN05_H

#include "Cluster.h"
#include "InstructionSet.h"
#include "MatrixDescriptor.h"

namespace fp8gemm::sim {

/// Fails unless the module's target has tensor memory.
void requireTensorMemory(const Decoder &decoder);
/// Also takes .cta_group::1 or .cta_group::2, and returns that number.
unsigned decodeCtaGroup(Decoder &decoder);

/// The CTAs that an instruction of `cta` acts on, by rank. Fails if one has
/// exited.
std::vector<Cta *> ctasOfGroup(Cta &cta, unsigned ctaGroup);

/// The operand `[base+offset]`, in tensor memory.
class TensorOperand {
public:
  TensorOperand(Decoder &decoder, unsigned index)
      : address(decoder.address(index, Space::Shared)) {}

  /// The address on which `lanes` must agree.
  uint32_t read(Warp &warp, LaneMask lanes) const {
    return warp.getUniform(Reg<uint32_t>{address.base}, lanes, "the address") +
           address.offset;
  }
  /// The first column of a matrix that spans all lanes.
  uint32_t readColumn(const Warp &warp, unsigned lane, unsigned alignment,
                      const char *what) const;
  TensorAddress in(const Warp &warp, unsigned lane) const {
    return TensorAddress(address.in(warp.registers, lane));
  }

private:
  Address address;
};

/// Fails unless a matrix starts at a multiple of `alignment` columns. The ISA
/// names no such rule, so each is the least that known kernels keep to.
void checkColumnAlignment(uint32_t column, unsigned alignment,
                          const char *what);

/// One thread's MMA or copy, whose claims last until a tcgen05.commit of that
/// thread completes.
class PipelinedWork {
public:
  PipelinedWork(Warp &warp, unsigned lane) : warp(warp), lane(lane) {}

  void claim(Cta &cta, TensorRegion region, TensorClaim claim);

  /// Calls `fn` with the row, the offset in it and the bytes of each chunk.
  template <typename Fn>
  void read(Cta &cta, const MatrixDescriptor &matrix, unsigned rows, Fn fn) {
    SharedMemory &shared = cta.shared;
    Accessor who = warp.accessor();
    matrix.forEachChunk(0, rows, [&](unsigned row, unsigned k, uint32_t at) {
      fn(row, k, shared.beginAsyncRead(at, kChunkBytes, who));
    });
    warp.copyQueues[lane].tensorCore.push([&shared, matrix, rows] {
      matrix.forEachChunk(0, rows, [&](unsigned, unsigned, uint32_t at) {
        shared.endAsyncRead(at, kChunkBytes);
      });
    });
  }

private:
  Warp &warp;
  unsigned lane;
};

} // namespace fp8gemm::sim

#endif // FP8GEMM_LIB_SIMULATOR_INSTRUCTIONS_TCGEN05_H
