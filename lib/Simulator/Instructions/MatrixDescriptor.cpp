//===- MatrixDescriptor.cpp - A matrix in shared memory -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "MatrixDescriptor.h"

#include "Error.h"

using namespace fp8gemm::sim;

/// The three offsets and the swizzle, which both generations place alike: the
/// mode of tcgen05 has one more bit below, for a swizzle of 32-byte units.
constexpr uint64_t kCommonBits = 0xc000'3fff'3fff'3fff;
constexpr uint64_t kTcgen05Version = uint64_t{1} << 46;
constexpr uint64_t kBaseOffsetBits = uint64_t{7} << 49;

static uint32_t offsetAt(uint64_t bits, unsigned position) {
  return (bits >> position & 0x3fff) * kChunkBytes;
}

MatrixDescriptor::MatrixDescriptor(uint64_t bits, unsigned rowBytes)
    : rowBytes(rowBytes), start(offsetAt(bits, 0)),
      leadingOffset(offsetAt(bits, 16)), strideOffset(offsetAt(bits, 32)),
      swizzleBytes(bits >> 62 == 0 ? 0 : 256 >> (bits >> 62)) {
  if (swizzleBytes != 0 && swizzleBytes < rowBytes)
    fail("a swizzle narrower than the MMA's K is not supported");
}

MatrixDescriptor MatrixDescriptor::ofWgmma(uint64_t bits, unsigned rowBytes) {
  if ((bits & ~kCommonBits) != 0)
    fail("the descriptor ", Hex{bits},
         " has a base offset or reserved bits, which are not supported");
  return {bits, rowBytes};
}

MatrixDescriptor MatrixDescriptor::ofTcgen05(uint64_t bits, unsigned rowBytes) {
  if ((bits & kTcgen05Version) == 0)
    fail("the descriptor ", Hex{bits}, " lacks bit 46, which tcgen05 needs");
  // A base offset shifts the swizzle, so it does nothing where there is none.
  // Triton leaves stray bits in it then.
  uint64_t ignored = bits >> 62 == 0 ? kBaseOffsetBits : 0;
  if (uint64_t others = bits & ~(kCommonBits | kTcgen05Version | ignored))
    fail("the descriptor ", Hex{bits}, " has the reserved or unsupported bits ",
         Hex{others});
  MatrixDescriptor matrix(bits, rowBytes);
  // Anything else needs a base offset or an absolute leading address.
  if (uint32_t width = matrix.swizzleBytes;
      width != 0 && matrix.start % (kCoreRows * width) + rowBytes > width)
    fail("the first row of the descriptor ", Hex{bits},
         " is not within the first row of its swizzle pattern");
  return matrix;
}
