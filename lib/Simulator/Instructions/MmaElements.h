//===- MmaElements.h - The numbers that MMAs multiply -----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_SIMULATOR_INSTRUCTIONS_MMAELEMENTS_H
#define FP8GEMM_LIB_SIMULATOR_INSTRUCTIONS_MMAELEMENTS_H

#include "Error.h"
#include "FloatFormat.h"
#include "Lanes.h"

#include <algorithm>

namespace fp8gemm::sim {

/// A vector that both SSE2 and NEON have.
using Quad = float __attribute__((vector_size(16)));

enum class Element : std::uint8_t { E4M3, E5M2, S8, U8 };

/// The value of each byte. Products of these are exact in a float, and so is
/// one MMA's sum of integer products, which is below 2^24.
using ValueTable = std::array<float, 256>;

inline const ValueTable &valuesOf(Element element, bool negated = false) {
  static const auto tables = [] {
    std::array<std::array<ValueTable, 2>, 4> all{};
    for (unsigned byte = 0; byte < 256; ++byte) {
      // In the order of Element.
      const double values[] = {kE4M3.decode(byte), kE5M2.decode(byte),
                               static_cast<double>(static_cast<int8_t>(byte)),
                               static_cast<double>(byte)};
      for (size_t i = 0; i < all.size(); ++i) {
        all[i][0][byte] = static_cast<float>(values[i]);
        all[i][1][byte] = -all[i][0][byte];
      }
    }
    return all;
  }();
  return tables[static_cast<size_t>(element)][negated];
}

/// A UE8M0 scale. The product of two needs a double's range.
inline double decodeScale(uint8_t byte) {
  constexpr uint64_t kBiasDifference = 1023 - 127;
  return byte == 0xff ? std::numeric_limits<double>::quiet_NaN()
                      : bitCast<double>((byte + kBiasDifference) << 52);
}

/// Adds one MMA's sum of integer products to an accumulator.
inline int32_t accumulateInteger(int32_t old, float sum, bool saturate) {
  int64_t exact = static_cast<int64_t>(sum) + old;
  return static_cast<int32_t>(
      saturate ? std::clamp<int64_t>(exact, INT32_MIN, INT32_MAX) : exact);
}

/// The k at which each of the 32 elements of a row of A stands.
using RowPositions = std::array<uint8_t, 32>;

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
  for (unsigned i = 0; i < positions.size(); ++i) {
    positions[i] = i / 2 * 4 + (bits >> 2 * i & 3);
    if (i % 2 == 1 && positions[i] <= positions[i - 1])
      fail("the metadata ", Hex{bits}, " of row ", row,
           " is invalid: the two indices of a group must increase");
  }
  return positions;
}

} // namespace fp8gemm::sim

#endif // FP8GEMM_LIB_SIMULATOR_INSTRUCTIONS_MMAELEMENTS_H
