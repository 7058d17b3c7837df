//===- WarpMmaTest.cpp - mma.sync and mma.sp ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "KernelTest.h"
#include "MmaOperand.h"

using namespace fp8gemm::test;

namespace {

/// Each lane loads %r0 to %r15 from 64 bytes of `in`. These are their indices.
enum Slot : std::uint8_t { A = 0, B = 4, C = 8, Metadata = 12, ScaleA, ScaleB };

constexpr const char *kBlockScale = ".kind::mxf8f6f4.block_scale.scale_vec::1X";

class WarpMmaTest : public KernelTest {
protected:
  WarpMmaTest() { setTarget("sm_89"); }

  bool isInteger() const { return isIntegerType(typeA); }
  bool isScaled() const { return kind == kBlockScale; }
  uint8_t &byteOf(int lane, int slot, int index) {
    return in.bytes.at(64 * lane + 4 * slot + index);
  }

  /// Deals the operands out to the lanes, and returns the kernel.
  std::string kernel() {
    a = MmaOperand(16, 32, typeA, 1);
    b = MmaOperand(8, isSparse ? 64 : 32, typeB, 2);
    if (isSparse)
      a.makeSparse();
    in.bytes.fill(0xff);
    if (isScaled())
      dealScales();
    for (int lane = 0; lane < 32; ++lane) {
      int group = lane / 4, member = lane % 4;
      for (int i = 0; i < 16; ++i)
        byteOf(lane, A, i) = a.bytes[group + (i & 4 ? 8 : 0)]
                                    [4 * member + i % 4 + (i < 8 ? 0 : 16)];
      for (int i = 0; i < (isSparse ? 16 : 8); ++i)
        byteOf(lane, B, i) = b.bytes[group][4 * member + i % 4 + i / 4 * 16];
      for (int i = 0; i < 4; ++i) {
        int old = 4 * lane + i;
        if (isInteger())
          in.set(16 * lane + C + i, old);
        else
          in.set(16 * lane + C + i, static_cast<float>(old));
      }
      if (isSparse)
        in.set(16 * lane + Metadata,
               a.metadata[group + member % 2 * 8][member / 2]);
    }
    return R"(
      mad.wide.u32 %d0, %thread, 64, %in;
      ld.global.v4.b32 {%r0, %r1, %r2, %r3}, [%d0];
      ld.global.v4.b32 {%r4, %r5, %r6, %r7}, [%d0+16];
      ld.global.v4.b32 {%r8, %r9, %r10, %r11}, [%d0+32];
      ld.global.v4.b32 {%r12, %r13, %r14, %r15}, [%d0+48]; /* loaded */
    )" + instruction() +
           R"(;
      mad.wide.u32 %d0, %thread, 16, %out;
      st.global.v4.b32 [%d0], {%r11, %r10, %r9, %r8};)";
  }

  /// Every byte that the selectors do not name stays NaN.
  void dealScales() {
    // Either scale alone would take a sum out of a float's range.
    a.scale(64, 252);
    b.scale(64, 2);
    for (int row = 0; row < 16; ++row)
      byteOf(row % 8 * 4 + 2 * (selector % 2) + row / 8, ScaleA, selector) =
          a.scales[row][0];
    for (int column = 0; column < 8; ++column)
      byteOf(4 * column + selector, ScaleB, 3 - selector) = b.scales[column][0];
  }

  std::string instruction() const {
    std::string sum = isInteger() ? ".s32" : ".f32";
    std::string text = isSparse
                           ? "mma.sp::ordered_metadata.sync.aligned.m16n8k64"
                       : isHalfType(typeA) ? "mma.sync.aligned.m16n8k16"
                                           : "mma.sync.aligned.m16n8k32";
    text += ".row.col" + kind + sum + "." + typeA + "." + typeB + sum +
            (isScaled() ? ".ue8m0" : "") +
            " {%r11, %r10, %r9, %r8}, {%r0, %r1, %r2, %r3}, " +
            (isSparse ? "{%r4, %r5, %r6, %r7}" : "{%r4, %r5}") +
            ", {%r8, %r9, %r10, %r11}" + (isSparse ? ", %r12, 0" : "");
    if (isScaled())
      text += ", %r13, {" + std::to_string(selector) + ", " +
              std::to_string(selector % 2) + "}, %r14, {" +
              std::to_string(3 - selector) + ", " + std::to_string(selector) +
              "}";
    return text;
  }

  void expectProduct() {
    SCOPED_TRACE(instruction());
    ASSERT_TRUE(succeeds(run(kernel())));
    for (int i = 0; i < 128; ++i) {
      int lane = i / 4;
      double expected =
          i + a.dot(lane / 4 + (i & 2 ? 8 : 0), b, lane % 4 * 2 + i % 2);
      double result = out.get<float>(i);
      if (isInteger())
        result = out.get<int32_t>(i);
      ASSERT_EQ(result, expected) << "lane " << lane << ", register " << i % 4;
    }
  }

  std::string typeA = "e4m3", typeB = "e5m2", kind;
  bool isSparse = false;
  int selector = 0;
  MmaOperand a{0, 0, "", 0}, b = a;
};

} // namespace

TEST_F(WarpMmaTest, EveryPairOfTypes) {
  using Pair = std::array<const char *, 2>;
  for (bool sparse : {false, true}) {
    isSparse = sparse;
    for (Pair types : {Pair{"e4m3", "e5m2"}, Pair{"s8", "u8"}}) {
      for (int i = 0; i < 4; ++i) {
        typeA = types[i / 2];
        typeB = types[i % 2];
        expectProduct();
      }
    }
  }
}

TEST_F(WarpMmaTest, MultipliesHalves) {
  for (const char *type : {"f16", "bf16"}) {
    typeA = typeB = type;
    expectProduct();
  }
}

TEST_F(WarpMmaTest, HalvesKeepSubnormalsAndInfinities) {
  auto squareOf = [&](const char *type, uint16_t bits) {
    typeA = typeB = type;
    std::string body = kernel();
    in.bytes.fill(0);
    in.set(2 * A, bits);
    in.set(2 * B, bits);
    EXPECT_TRUE(succeeds(run(body)));
    return out.get<float>(0);
  };
  EXPECT_EQ(squareOf("f16", 0x0001), 0x1p-48f);
  EXPECT_EQ(squareOf("f16", 0xfbff), 65504.0f * 65504.0f);
  EXPECT_EQ(squareOf("f16", 0x7c00), INFINITY);
  EXPECT_EQ(squareOf("bf16", 0x5d80), 0x1p120f);
  EXPECT_TRUE(std::isnan(squareOf("bf16", 0x7f81)));
}

TEST_F(WarpMmaTest, RefusesOtherFormsOfHalves) {
  setTarget("sm_120a");
  typeA = typeB = "bf16";
  expectReport(kernel(), "k16", "k32", "expected the modifier .m16n8k16");
  for (const char *types : {".bf16.f16", ".bf16.e4m3", ".e5m2.bf16"})
    expectReport(kernel(), ".bf16.bf16", types, "another of the same type");
  expectReport(kernel(), ".col", ".col.kind::f8f6f4", "unsupported modifier");
  expectReport(kernel(), "mma", "mma.sp::ordered_metadata",
               "a sparse MMA of 16-bit operands");
}

TEST_F(WarpMmaTest, IntegersWrapUnlessTheySaturate) {
  typeA = typeB = "u8";
  std::string body =
      replaced(kernel(), "/* loaded */", "mov.b32 %r8, 0x7fffffff;");
  ASSERT_TRUE(succeeds(run(body)));
  EXPECT_EQ(word(0), 0x7fffffff + a.dot(0, b, 0));
  ASSERT_TRUE(succeeds(run(replaced(body, ".col", ".col.satfinite"))));
  EXPECT_EQ(word(0), 0x7fffffffu);
}

TEST_F(WarpMmaTest, KindsNeedTheirTargets) {
  for (const char *name : {".kind::f8f6f4", kBlockScale}) {
    kind = name;
    for (const char *chip : {"sm_120a", "sm_120f", "sm_121a"}) {
      setTarget(chip);
      for (bool sparse : {false, true}) {
        isSparse = sparse;
        expectProduct();
      }
    }
    for (const char *chip : {"sm_89", "sm_100a", "sm_120"}) {
      setTarget(chip);
      EXPECT_TRUE(failsWith(run(kernel()), "needs .target sm_120a"));
    }
  }
}

TEST_F(WarpMmaTest, SelectsScales) {
  setTarget("sm_120a");
  kind = kBlockScale;
  for (selector = 0; selector < 4; ++selector)
    expectProduct();
  selector = 0;
  ASSERT_TRUE(succeeds(run(replaced(kernel(), "{0, 0}", "{1, 0}"))));
  EXPECT_EQ(word(0), 0x7fffffffu);
  expectReport(kernel(), "{0, 0}", "{0, 2}", "{0, 2} is out of range");
  expectReport(kernel(), "{3, 0}", "{4, 0}", "{4, 0} is out of range");
}

TEST_F(WarpMmaTest, ReportsInvalidMetadata) {
  isSparse = true;
  for (const char *wrong : {"mov.b32 %r12, 0;", "mov.b32 %r12, 0x14444444;"})
    expectReport(kernel(), "/* loaded */", wrong, "must increase");
  expectReport(kernel(), "%r12, 0", "%r12, 1", "operand 6");
}

TEST_F(WarpMmaTest, RefusesOtherForms) {
  expectReport(kernel(), "k32", "k16", "expected the modifier .m16n8k32");
  expectReport(kernel(), ".row.col", ".col.row", "must be .row.col");
  expectReport(kernel(), ".f32", ".f16", "expected the modifier .f32");
  expectReport(kernel(), "/* loaded */", "@%first ret;", "needs all 32 lanes");
}

TEST_F(WarpMmaTest, AdaHasNoClusters) {
  config.grid = config.cluster = 2;
  EXPECT_TRUE(failsWith(run(kernel()), "a cluster must have from 1 to 1 CTAs"));
}
