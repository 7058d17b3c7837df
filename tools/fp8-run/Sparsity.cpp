//===- Sparsity.cpp - The format of a 2:4 sparse operand ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Sparsity.h"

#include <algorithm>
#include <array>

namespace fp8gemm::run {

/// Each is a first position, plus 4 times a later one. The first is padding's.
static constexpr std::array<uint8_t, 6> kNibbles = {0x4, 0x8, 0x9,
                                                    0xC, 0xD, 0xE};

static size_t findMetadataByte(const Matrix &metadata, int64_t group,
                               int64_t row, int64_t k) {
  int64_t inTile = row % kSparseTileRows * kSparseTileK + k % kSparseTileK;
  return metadata.getOffset(metadata.getRow(group, row / kSparseTileRows),
                            k - k % kSparseTileK + inTile / 8);
}

/// Where the data holds `[row, k]`, if it does.
static std::optional<size_t> findDataByte(const Matrix &data,
                                          const Matrix &metadata, int64_t group,
                                          int64_t row, int64_t k) {
  unsigned nibble =
      metadata.bytes[findMetadataByte(metadata, group, row, k)] >> (k & 4);
  for (int64_t kept : {0, 1})
    if ((nibble >> (2 * kept)) % 4 == k % 4)
      return data.getOffset(data.getRow(group, row), k / 4 * 2 + kept);
  return std::nullopt;
}

void drawPositions(int64_t k, Random &random, Matrix &data, Matrix &metadata) {
  std::fill(metadata.bytes.begin(), metadata.bytes.end(), kNibbles[0] * 0x11);
  int64_t rows = data.shape.sizes[data.shape.rank - 2];
  for (int64_t i = 0; i < data.countRows(); ++i) {
    int64_t group = i / rows, row = i % rows;
    for (int64_t first = 0; first < k; first += 4) {
      uint8_t nibble = kNibbles[random.bits() % kNibbles.size()];
      metadata.bytes[findMetadataByte(metadata, group, row, first)] ^=
          (nibble ^ kNibbles[0]) << (first & 4);
    }
    for (int64_t past = k; past % 4 != 0; ++past)
      if (auto offset = findDataByte(data, metadata, group, row, past))
        data.bytes[*offset] = 0;
  }
}

uint8_t getDenseByte(const Matrix &data, const Matrix &metadata, int64_t group,
                     int64_t row, int64_t k) {
  std::optional<size_t> offset = findDataByte(data, metadata, group, row, k);
  return offset ? data.bytes[*offset] : 0;
}

} // namespace fp8gemm::run
