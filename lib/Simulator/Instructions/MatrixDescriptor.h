//===- MatrixDescriptor.h - A matrix in shared memory -----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_SIMULATOR_INSTRUCTIONS_MATRIXDESCRIPTOR_H
#define FP8GEMM_LIB_SIMULATOR_INSTRUCTIONS_MATRIXDESCRIPTOR_H

#include "SharedMemory.h"

namespace fp8gemm::sim {

/// A K-major matrix whose rows have `rowBytes` bytes.
class MatrixDescriptor {
public:
  static MatrixDescriptor ofWgmma(uint64_t bits, unsigned rowBytes);
  static MatrixDescriptor ofTcgen05(uint64_t bits, unsigned rowBytes);

  /// Calls `fn` with the row, the offset in it and the address of each chunk in
  /// `count` rows from `first`. Rows are counted from `first`.
  template <typename Fn>
  void forEachChunk(unsigned first, unsigned count, Fn fn) const {
    uint32_t rowPitch = swizzleBytes != 0 ? swizzleBytes : kChunkBytes;
    uint32_t chunkPitch = swizzleBytes != 0 ? kChunkBytes : leadingOffset;
    for (unsigned row = first; row < first + count; ++row) {
      uint32_t at =
          start + row / kCoreRows * strideOffset + row % kCoreRows * rowPitch;
      for (unsigned k = 0; k < rowBytes; k += kChunkBytes, at += chunkPitch)
        fn(row - first, k, swizzle(at, swizzleBytes));
    }
  }

private:
  static constexpr unsigned kCoreRows = 8;

  MatrixDescriptor(uint64_t bits, unsigned rowBytes);

  uint32_t rowBytes, start, leadingOffset, strideOffset, swizzleBytes;
};

} // namespace fp8gemm::sim

#endif // FP8GEMM_LIB_SIMULATOR_INSTRUCTIONS_MATRIXDESCRIPTOR_H
