//===- SparsityTest.cpp - Tests of fp8-run's sparse operands --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Sparsity.h"

#include <gmock/gmock.h>

#include <set>

using namespace fp8gemm::run;
using testing::ElementsAre;

/// A, then B's data and metadata, then the result.
static std::vector<Matrix> makeArguments(int64_t n, int64_t k) {
  Workload workload{1, n, k, {}, {}, 3};
  workload.b.data = 1;
  workload.b.metadata = 2;
  std::vector<Matrix> arguments =
      layOutArguments(workload, {{ElementType::E4M3, {}},
                                 {ElementType::E4M3, {}},
                                 {ElementType::I8, {}},
                                 {ElementType::F32, {}}});
  fillArguments(workload, 0, arguments);
  return arguments;
}

TEST(Sparsity, DrawsEveryPairAndPadsTheRest) {
  std::vector<Matrix> arguments = makeArguments(9, 130);
  const Matrix &data = arguments[1], &metadata = arguments[2];
  EXPECT_THAT(data.shape.sizes, ElementsAre(9, 66, 0, 0, 0));
  EXPECT_THAT(metadata.shape.sizes, ElementsAre(2, 256, 0, 0, 0));

  std::set<int> nibbles;
  for (uint8_t byte : metadata.bytes)
    nibbles.insert({byte % 16, byte / 16});
  EXPECT_THAT(nibbles, ElementsAre(0x4, 0x8, 0x9, 0xC, 0xD, 0xE));
  for (int64_t column = 16; column < 128; ++column)
    EXPECT_EQ(metadata.getBits(1, column), 0x44U);
  for (int64_t row = 0; row < 9; ++row)
    for (int64_t k : {130, 131})
      EXPECT_EQ(getDenseByte(data, metadata, 0, row, k), 0);
}

TEST(Sparsity, PutsValuesAtTheirPositions) {
  std::vector<Matrix> arguments = makeArguments(11, 144);
  Matrix &data = arguments[1], &metadata = arguments[2];
  // Columns 136 to 143 of row 10.
  metadata.bytes[metadata.getOffset(1, 128 + 2 * 16 + 1)] = 0xC9;
  for (int64_t i = 0; i < 4; ++i)
    data.bytes[data.getOffset(10, 68 + i)] = i + 1;

  std::vector<int> dense(8);
  for (int64_t i = 0; i < 8; ++i)
    dense[i] = getDenseByte(data, metadata, 0, 10, 136 + i);
  EXPECT_THAT(dense, ElementsAre(0, 1, 2, 0, 3, 0, 0, 4));
}
