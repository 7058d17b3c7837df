//===- NumbersTest.cpp - Tests of fp8-run's number formats ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Numbers.h"

#include "Random.h"

#include <gtest/gtest.h>

#include <cmath>
#include <cstring>

using namespace fp8gemm::run;

TEST(Numbers, DecodesTheLandmarksOfEachFormat) {
  const struct {
    ElementType type;
    uint32_t bits;
    double value;
  } cases[] = {{ElementType::E4M3, 0x38, 1},
               {ElementType::E4M3, 0xfe, -448},
               {ElementType::E4M3, 0x01, 0x1p-9},
               {ElementType::E5M2, 0x7b, 57344},
               {ElementType::E5M2, 0x01, 0x1p-16},
               {ElementType::E5M2, 0xfc, -INFINITY},
               {ElementType::E8M0, 120, 0x1p-7},
               {ElementType::E8M0, 0, 0x1p-127},
               {ElementType::BF16, 0x4420, 640},
               {ElementType::F16, 0x7bff, 65504},
               {ElementType::F16, 0x0001, 0x1p-24},
               {ElementType::F32, 0xbfc00000, -1.5}};
  for (auto [type, bits, value] : cases)
    EXPECT_EQ(decode(type, bits), value) << bits;
}

TEST(Numbers, EveryFiniteEncodingRoundTripsAndEachFormatHasNaN) {
  const std::pair<ElementType, int> finiteCounts[] = {
      {ElementType::E4M3, 254},
      {ElementType::E5M2, 248},
      {ElementType::E8M0, 255},
      {ElementType::BF16, 65280},
      {ElementType::F16, 63488}};
  for (auto [type, finiteCount] : finiteCounts) {
    int count = 0;
    for (uint32_t bits = 0; bits < 1U << (8 * getElementBytes(type)); ++bits) {
      if (double value = decode(type, bits); std::isfinite(value)) {
        ASSERT_EQ(encode(type, value), bits);
        ++count;
      }
    }
    EXPECT_EQ(count, finiteCount);
    EXPECT_TRUE(std::isnan(decode(type, encode(type, NAN))));
  }
}

TEST(Numbers, RoundsToEvenAndSaturates) {
  auto round = [](double value) {
    return decode(ElementType::E4M3, encode(ElementType::E4M3, value));
  };
  EXPECT_EQ(round(17), 16);
  EXPECT_EQ(round(19), 20);
  EXPECT_EQ(round(31), 32);
  EXPECT_EQ(round(0x1p-10), 0);
  EXPECT_EQ(round(-1e9), -448);
  EXPECT_EQ(getHalfUlp(ElementType::E4M3, 17), 1);
}

TEST(Numbers, RoundsToF32AsTheHostDoes) {
  Random random(1);
  for (int exponent = -160; exponent < 120; ++exponent) {
    double value = std::ldexp(random.gaussian(), exponent);
    auto rounded = static_cast<float>(value);
    uint32_t bits = 0;
    std::memcpy(&bits, &rounded, sizeof(bits));
    ASSERT_EQ(encode(ElementType::F32, value), bits) << value;
  }
}
