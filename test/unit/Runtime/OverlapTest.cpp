//===- OverlapTest.cpp - Tests of the overlap checks ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Runtime/Overlap.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

using namespace fp8gemm::runtime;

static MemoryRegion matrix(uint64_t address, int elementBytes, int64_t rows,
                           int64_t columns, int64_t pitch) {
  return {address, elementBytes, 2, {rows, columns}, {pitch, 1}};
}

static MemoryRegion drawRegion(std::mt19937 &random) {
  MemoryRegion region;
  region.address = 1000 + random() % 40;
  region.elementBytes = 1 << (random() % 3);
  region.rank = random() % 4;
  for (int d = 0; d < region.rank; ++d) {
    region.sizes[d] = random() % 5;
    region.strides[d] = random() % 14;
  }
  return region;
}

/// Every byte of every element, in order and with repeats.
static std::vector<uint64_t> listBytes(const MemoryRegion &region) {
  std::vector<uint64_t> bytes;
  bytes.reserve(region.elementBytes);
  for (int byte = 0; byte < region.elementBytes; ++byte)
    bytes.push_back(region.address + byte);
  for (int d = 0; d < region.rank; ++d) {
    std::vector<uint64_t> repeated;
    for (int64_t i = 0; i < region.sizes[d]; ++i)
      for (uint64_t byte : bytes)
        repeated.push_back(byte + i * region.strides[d] * region.elementBytes);
    bytes = repeated;
  }
  std::sort(bytes.begin(), bytes.end());
  return bytes;
}

TEST(Overlap, AgreesWithListingTheBytes) {
  std::mt19937 random(1);
  for (int draw = 0; draw < 50000; ++draw) {
    MemoryRegion first = drawRegion(random), second = drawRegion(random);
    std::vector<uint64_t> bytes = listBytes(first), others = listBytes(second);
    ASSERT_EQ(getSpanBytes(first),
              bytes.empty() ? 0 : bytes.back() - bytes.front() + 1)
        << draw;
    ASSERT_EQ(overlapsItself(first),
              std::adjacent_find(bytes.begin(), bytes.end()) != bytes.end())
        << draw;
    bool shared = std::any_of(bytes.begin(), bytes.end(), [&](uint64_t byte) {
      return std::binary_search(others.begin(), others.end(), byte);
    });
    ASSERT_EQ(overlap(first, second), shared) << draw;
  }
}

TEST(Overlap, TellsApartColumnViewsOfOneLargeBuffer) {
  constexpr int64_t kRows = int64_t(1) << 30;
  MemoryRegion left = matrix(4096, 1, kRows, 512, 1024);
  EXPECT_FALSE(overlap(left, matrix(4096 + 512, 2, kRows, 256, 512)));
  EXPECT_TRUE(overlap(left, matrix(4096 + 510, 2, kRows, 256, 512)));
  EXPECT_TRUE(overlap(left, matrix(4096 + 512, 2, kRows, 257, 512)));
  // Every second row, and every third.
  EXPECT_FALSE(overlap(left, matrix(4096 + 512, 1, kRows / 2, 512, 2048)));
  EXPECT_FALSE(overlap(matrix(4096, 1, 4096, 512, 3072),
                       matrix(4096 + 512, 1, 4096, 512, 2048)));
}

TEST(Overlap, AHugeRegionHasNoSpan) {
  EXPECT_EQ(getSpanBytes(matrix(16, 4, INT64_MAX, 2, 2)), std::nullopt);
  EXPECT_EQ(getSpanBytes(matrix(16, 4, 2, 2, INT64_MAX / 2)), std::nullopt);
  EXPECT_EQ(getSpanBytes(matrix(UINT64_MAX - 3, 4, 1, 2, 2)), std::nullopt);
  EXPECT_EQ(getSpanBytes(matrix(16, 4, INT64_MAX, 0, INT64_MAX)), 0);
}
