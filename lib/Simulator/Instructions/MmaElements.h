//===- MmaElements.h - The numbers that MMAs multiply -----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_SIMULATOR_INSTRUCTIONS_MMAELEMENTS_H
#define FP8GEMM_LIB_SIMULATOR_INSTRUCTIONS_MMAELEMENTS_H

#include "Error.h"
#include "Registers.h"
#include "SharedMemory.h"

#include <algorithm>

namespace fp8gemm::sim {

class Decoder;

/// One MMA takes this much of each row of A, whatever the type. So the layouts
/// of all types are the same when they are counted in bytes.
constexpr unsigned kMmaRowBytes = 32;

/// A vector that both SSE2 and NEON have.
using Quad = float __attribute__((vector_size(16)));

/// The elements of e2m1 in those.
constexpr unsigned kMaxMmaK = 2 * kMmaRowBytes;

/// Padded elements of 4 bits fill only the first half of each chunk.
enum class Element : std::uint8_t {
  E4M3,
  E5M2,
  F16,
  BF16,
  S8,
  U8,
  E2M1,
  PaddedE2M1
};

constexpr unsigned bytesOf(Element element) {
  return element == Element::F16 || element == Element::BF16 ? 2 : 1;
}

/// Fails unless an MMA can multiply the two.
void checkElements(Element a, Element b, bool isSparse);
/// Takes the types of A and B from an opcode, and checks them.
std::pair<Element, Element> decodeElements(Decoder &decoder, bool isInteger,
                                           bool isSparse);

/// Reads an operand's bytes as floats. Their products are exact, unless those
/// of bf16 leave a float's range. So is one MMA's sum of integer products,
/// which is below 2^24.
class OperandValues {
public:
  OperandValues() = default;
  explicit OperandValues(Element element, bool negated = false);

  /// The elements in kMmaRowBytes, which is the K of a dense MMA.
  unsigned numPerRow() const {
    return element == Element::E2M1 ? kMaxMmaK
                                    : kMmaRowBytes / bytesOf(element);
  }

  /// Calls `fn` with the index in its row and the value of each element of the
  /// chunk that lies `offset` bytes into that row.
  template <typename Fn>
  void forEach(const uint8_t *chunk, unsigned offset, Fn fn) const {
    if (element >= Element::E2M1) {
      size_t perByte = numPerRow() / kMmaRowBytes;
      for (size_t i = 0; i < perByte * kChunkBytes; ++i)
        fn(perByte * offset + i, values[chunk[i / 2] >> i % 2 * 4 & 0xf]);
    } else if (bytesOf(element) == 1) {
      forEachOf<uint8_t>(chunk, offset, fn);
    } else {
      forEachOf<uint16_t>(chunk, offset, fn);
    }
  }

private:
  template <typename Bits, typename Fn>
  void forEachOf(const uint8_t *chunk, size_t offset, Fn fn) const {
    const float *table = values;
#pragma GCC unroll 16
    for (size_t i = 0; i < kChunkBytes / sizeof(Bits); ++i) {
      Bits bits;
      std::memcpy(&bits, chunk + i * sizeof bits, sizeof bits);
      fn(offset / sizeof bits + i, table[bits]);
    }
  }

  Element element = Element::U8;
  /// Of every pattern of bits.
  const float *values = nullptr;
};

/// The chunk that lanes 4g to 4g + 3 hold in a register of a fragment.
inline const uint8_t *chunkOfGroup(const Row &reg, size_t g) {
  return reinterpret_cast<const uint8_t *>(reg.data()) + g * kChunkBytes;
}

/// A UE8M0 scale. The product of two needs a double's range.
inline double decodeScale(uint8_t byte) {
  constexpr uint64_t kBiasDifference = 1023 - 127;
  return byte == 0xff ? std::numeric_limits<double>::quiet_NaN()
                      : bitCast<double>((byte + kBiasDifference) << 52);
}

/// The scales that one MMA applies to each row and column.
struct ScaleVector {
  /// They lie side by side in a word, and each covers as much of K.
  unsigned count = 1;
  bool isE4M3 = false;

  /// Scale `block` of those from byte `first` of `word` on.
  double decode(uint32_t word, unsigned first, unsigned block) const;
};

/// Adds one MMA's sum of integer products to an accumulator.
inline int32_t accumulateInteger(int32_t old, float sum, bool saturate) {
  int64_t exact = static_cast<int64_t>(sum) + old;
  return static_cast<int32_t>(
      saturate ? std::clamp<int64_t>(exact, INT32_MIN, INT32_MAX) : exact);
}

/// The k at which each element of a row of A stands.
using RowPositions = std::array<uint8_t, kMaxMmaK>;

inline constexpr RowPositions kDensePositions = [] {
  RowPositions positions{};
  for (size_t k = 0; k < positions.size(); ++k)
    positions[k] = k;
  return positions;
}();

/// Each two bits of a sparse row's metadata place one element among the four of
/// its group. The two of a group must be in increasing order.
inline RowPositions decodeOrderedMetadata(uint32_t low, uint32_t high,
                                          unsigned row) {
  uint64_t bits = uint64_t{high} << 32 | low;
  RowPositions positions{};
  for (unsigned i = 0; i < kMmaRowBytes; ++i) {
    positions[i] = i / 2 * 4 + (bits >> 2 * i & 3);
    if (i % 2 == 1 && positions[i] <= positions[i - 1])
      fail("the metadata ", Hex{bits}, " of row ", row,
           " is invalid: the two indices of a group must increase");
  }
  return positions;
}

} // namespace fp8gemm::sim

#endif // FP8GEMM_LIB_SIMULATOR_INSTRUCTIONS_MMAELEMENTS_H
