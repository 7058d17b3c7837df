//===- ScalarTest.cpp - Instructions on single values ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "KernelTest.h"

using namespace fp8gemm::test;

namespace {

struct Case {
  /// Writes %p0, %h0, %r0 or %d0, and reads constants or the registers that
  /// earlier statements set.
  std::string text;
  uint64_t result;
};

class ScalarTest : public KernelTest {
protected:
  void expectResults(std::initializer_list<Case> cases) {
    for (const Case &c : cases) {
      ASSERT_TRUE(succeeds(run(R"(
        setp.ne.b32 %p0, 0, 0;
        mov.b16 %h0, 0;
        mov.b32 %r0, 0;
        mov.b64 %d0, 0;
        )" + c.text + R"(;
        selp.b64 %d7, 1, %d0, %p0;
        cvt.u64.u16 %d6, %h0;
        or.b64 %d7, %d7, %d6;
        cvt.u64.u32 %d6, %r0;
        or.b64 %d7, %d7, %d6;
        st.global.b64 [%out], %d7;)")))
          << c.text;
      EXPECT_EQ(out.get<uint64_t>(0), c.result) << c.text;
    }
  }
};

} // namespace

TEST_F(ScalarTest, IntegerArithmetic) {
  expectResults({
      {"add.s32 %r0, 0x7fffffff, 1", 0x80000000},
      {"add.s64 %d0, 0xffffffff, 1", 0x100000000},
      {"sub.s16 %h0, 1, 2", 0xffff},
      {"mul.lo.s16 %h0, -1, -1", 1},
      {"mul.lo.s32 %r0, -3, 5", 0xfffffff1},
      {"mul.hi.u32 %r0, -1, -1", 0xfffffffe},
      {"mul.hi.s32 %r0, -2, 0x7fffffff", 0xffffffff},
      {"mul.hi.u64 %d0, -1, 16", 15},
      {"mul.hi.s64 %d0, -1, 16", ~uint64_t{0}},
      {"mul.wide.s32 %d0, -2, 3", ~uint64_t{5}},
      {"mul.wide.u16 %r0, 0xffff, 0xffff", 0xfffe0001},
      {"mad.lo.s32 %r0, 6, 7, -2", 40},
      {"mad.wide.s32 %d0, -1, 4, 0x100000000", 0xfffffffc},
      {"div.s32 %r0, -7, 2", 0xfffffffd},
      {"div.u32 %r0, -7, 2", 0x7ffffffc},
      {"div.s32 %r0, 0x80000000, -1", 0x80000000},
      {"div.u32 %r0, 1, %r0", 0xffffffff},
      {"rem.s32 %r0, -7, 2", 0xffffffff},
      {"rem.u64 %d0, 0x100000001, 10", 7},
      {"min.s32 %r0, -1, 1", 0xffffffff},
      {"min.u32 %r0, -1, 1", 1},
      {"min.relu.s32 %r0, -1, 1", 0},
      {"max.s16 %h0, -1, 1", 1},
      {"neg.s64 %d0, 1", ~uint64_t{0}},
      {"abs.s32 %r0, -9", 9},
  });
}

TEST_F(ScalarTest, Bits) {
  expectResults({
      {"and.b32 %r0, 0b1100, 012", 8},
      {"or.b16 %h0, 12, 10U", 14},
      {"xor.b64 %d0, -1, 0xff", ~uint64_t{0xff}},
      {"not.b16 %h0, 1", 0xfffe},
      {"not.pred %p0, %p0", 1},
      {"mov.pred %p1, -1; xor.pred %p0, %p1, %p1", 0},
      {"lop3.b32 %r0, 0xf0, 0xcc, 0xaa, 0x6a", 0x6a},
      {"shl.b32 %r0, 1, 32", 0},
      {"shl.b64 %d0, 1, 40", uint64_t{1} << 40},
      {"shr.s32 %r0, -8, 100", 0xffffffff},
      {"shr.u16 %h0, -8, 1", 0x7ffc},
      {"shf.l.wrap.b32 %r0, 0x80000000, 1, 33", 3},
      {"shf.r.clamp.b32 %r0, 5, 9, 33", 9},
      {"bfe.u32 %r0, 0xabcd, 4, 8", 0xbc},
      {"bfe.s32 %r0, 0xabcd, 4, 8", 0xffffffbc},
      {"bfe.s32 %r0, 0x80000000, 28, 8", 0xfffffff8},
      {"bfe.s32 %r0, -1, 4, 0", 0},
      {"bfi.b32 %r0, 0x123, 0xffffffff, 8, 8", 0xffff23ff},
      {"bfi.b32 %r0, 5, 0xffffffff, 0, 32", 5},
      {"szext.wrap.s32 %r0, 0x1a, 36", 0xfffffffa},
      {"szext.clamp.u32 %r0, 0x1a, 36", 0x1a},
      {"prmt.b32 %r0, 0x33221100, 0x77669944, 0xd570", 0xff997700},
      {"popc.b64 %r0, 0xf0000000f", 8},
      {"clz.b32 %r0, 0", 32},
      {"bfind.s32 %r0, -5", 2},
      {"bfind.shiftamt.u32 %r0, 16", 27},
      {"brev.b32 %r0, 6", 0x60000000},
  });
}

TEST_F(ScalarTest, ComparisonAndSelection) {
  expectResults({
      {"setp.lt.s32 %p0, -1, 0", 1},
      {"setp.lt.u32 %p0, -1, 0", 0},
      {"setp.hs.u16 %p0, 3, 3", 1},
      {"setp.ne.b64 %p0, 0x100000000, 0", 1},
      {"setp.ge.s64 %p0, -1, 0", 0},
      {"setp.eq.f32 %p0, 0f80000000, 0f00000000", 1},
      {"setp.ne.f32 %p0, 0f7fc00000, 1.0", 0},
      {"setp.neu.f32 %p0, 0f7fc00000, 1.0", 1},
      {"setp.nan.f32 %p0, 1.0, 1.0", 0},
      {"setp.gt.ftz.f32 %p0, 0f00000001, 0.0", 0},
      {"selp.b32 %r0, 1, 2, %p0", 2},
      {"@!%p0 mov.b32 %r0, 3; @%p0 mov.b32 %r0, 4", 3},
  });
}

TEST_F(ScalarTest, FloatArithmetic) {
  expectResults({
      // (1 + 2^-23)(1 - 2^-23) - 1 is -2^-46 only if the product is not
      // rounded.
      {"fma.rn.f32 %r0, 0f3f800001, 0f3f7ffffe, -1.0", 0xa8800000},
      {"add.rn.f32 %r0, 1.0, 0f33800000", 0x3f800000},
      {"add.rp.f32 %r0, 1.0, 0f00000001", 0x3f800001},
      {"fma.rm.f32 %r0, 1.0, 1.0, 0f80000001", 0x3f7fffff},
      {"sub.f32 %r0, 0f7f800000, 0f7f800000", 0x7fffffff},
      {"mul.rn.f32 %r0, 0f80800000, 0.5", 0x80400000},
      {"mul.ftz.f32 %r0, 0f80800000, 0.5", 0x80000000},
      {"add.sat.f32 %r0, 1.0, 1.0", 0x3f800000},
      {"div.rn.f32 %r0, 1.0, 3.0", 0x3eaaaaab},
      {"sqrt.rn.f64 %d0, 4.0", 0x4000000000000000},
      {"rcp.approx.ftz.f32 %r0, 4.0", 0x3e800000},
      {"rsqrt.approx.f32 %r0, 4.0", 0x3f000000},
      {"ex2.approx.f32 %r0, 3.0", 0x41000000},
      {"lg2.approx.f32 %r0, 8.0", 0x40400000},
      {"tanh.approx.f32 %r0, 0f7f800000", 0x3f800000},
      {"max.f32 %r0, 0f7fc00000, 1.0", 0x3f800000},
      {"max.NaN.f32 %r0, 0f7fc00000, 1.0", 0x7fffffff},
      {"min.f32 %r0, 0f00000000, 0f80000000", 0x80000000},
      {"max.f32 %r0, 0f00000000, 0f80000000", 0},
      {"neg.f32 %r0, 0.0", 0x80000000},
      {"abs.f32 %r0, -2.0", 0x40000000},
      {"copysign.f32 %r0, -1.0, 2.0", 0xc0000000},
      {"mov.b32 %r1, 0x40003c00; add.rn.f16x2 %r0, %r1, %r1", 0x44004000},
      // 1.5 * 1.0078125 is a tie in bf16, which the tiny addend breaks.
      {"mov.b16 %h1, 0x3fc0; mov.b16 %h2, 0x3f81; mov.b16 %h3, 0x8080;"
       "fma.rn.bf16 %h0, %h1, %h2, %h3",
       0x3fc1},
  });
}

TEST_F(ScalarTest, BlackwellsFloatForms) {
  setTarget("sm_100a");
  std::string pairs = "mov.b64 %d1, 0x400000003f800000;"  // 2, 1
                      "mov.b64 %d2, 0x4040000000000001;"; // 3, a subnormal
  expectResults({
      {"max.f32 %r0, 1.0, 0f7fc00000, 2.0", 0x40000000},
      {"min.f32 %r0, 2.0, 1.0, 3.0", 0x3f800000},
      {"max.NaN.f32 %r0, 1.0, 2.0, 0f7fc00000", 0x7fffffff},
      {pairs + "add.rn.f32x2 %d0, %d1, %d2", 0x40a000003f800000},
      {pairs + "add.rp.f32x2 %d0, %d1, %d2", 0x40a000003f800001},
      {pairs + "sub.f32x2 %d0, %d1, %d2", 0xbf8000003f800000},
      {pairs + "mul.f32x2 %d0, %d1, %d2", 0x40c0000000000001},
      {pairs + "mul.ftz.f32x2 %d0, %d1, %d2", 0x40c0000000000000},
      {pairs + "fma.rn.f32x2 %d0, %d1, %d2, %d1", 0x410000003f800000},
      {"mov.b16 %h1, 0x3fc0; add.rn.f32.bf16 %r0, %h1, 1.0", 0x40200000},
      {"mov.b16 %h1, 0x3e00; sub.rn.f32.f16 %r0, %h1, 1.0", 0x3f000000},
      {"mov.b16 %h1, 0x3e00; fma.rn.f32.f16 %r0, %h1, %h1, 1.0", 0x40500000},
  });
}

TEST_F(ScalarTest, IntegerConversions) {
  expectResults({
      {"cvt.s64.s32 %d0, -2", ~uint64_t{1}},
      {"cvt.u64.u32 %d0, -2", 0xfffffffe},
      {"cvt.u32.u64 %r0, 0x123456789", 0x23456789},
      {"mov.b32 %r1, 0x180; cvt.s32.s8 %r0, %r1", 0xffffff80},
      {"cvt.sat.u8.s32 %r0, 300", 255},
      {"cvt.sat.s8.s32 %r0, -300", 0xffffff80},
      {"cvt.rzi.s32.f32 %r0, -2.75", 0xfffffffe},
      {"cvt.rni.s32.f32 %r0, 2.5", 2},
      {"cvt.rzi.u32.f32 %r0, -1.0", 0},
      {"cvt.rzi.s32.f32 %r0, 0f7f800000", 0x7fffffff},
      {"cvt.rzi.s32.f32 %r0, 0f7fc00000", 0},
      {"cvt.rn.f32.s32 %r0, -16777217", 0xcb800000},
      {"cvt.rn.f32.u64 %r0, 0x8000008000000001", 0x5f000001},
      {"cvt.rz.f32.u32 %r0, -1", 0x4f7fffff},
  });
}

TEST_F(ScalarTest, FloatConversions) {
  expectResults({
      {"cvt.rn.bf16.f32 %h0, 0f3f808000", 0x3f80},
      {"cvt.rn.bf16.f32 %h0, 0f3f818000", 0x3f82},
      {"cvt.rn.bf16.f32 %h0, 0f7f7fffff", 0x7f80},
      {"cvt.rz.bf16.f32 %h0, 0f7f7fffff", 0x7f7f},
      {"cvt.rn.bf16.f32 %h0, 0fffc00001", 0x7fff},
      {"cvt.rn.bf16x2.f32 %r0, 1.0, 0f80000000", 0x3f808000},
      {"cvt.rn.f16x2.f32 %r0, 65520.0, 65519.0", 0x7c007bff},
      {"cvt.rn.relu.f16x2.f32 %r0, -1.0, 1.0", 0x00003c00},
      {"cvt.rn.f16.f32 %h0, 0f33000000", 0},
      {"cvt.rn.f16.f32 %h0, 0f33000001", 1},
      {"mov.b16 %h1, 0x8001; cvt.f32.f16 %r0, %h1", 0xb3800000},
      {"mov.b16 %h1, 0xff80; cvt.f32.bf16 %r0, %h1", 0xff800000},
      {"cvt.rn.satfinite.e4m3x2.f32 %h0, 1000.0, -0.001953125", 0x7e81},
      {"cvt.rn.satfinite.e5m2x2.f32 %h0, 0fff800000, 0f7fc00000", 0xfb7f},
      {"mov.b16 %h1, 0x7e7f; cvt.rn.f16x2.e4m3x2 %r0, %h1", 0x5f007fff},
      {"mov.b16 %h1, 0x8138; cvt.rn.f16x2.e4m3x2 %r0, %h1", 0x98003c00},
      {"mov.b16 %h1, 0xfc01; cvt.rn.f16x2.e5m2x2 %r0, %h1", 0xfc000100},
      {"cvt.rmi.f32.f32 %r0, -0.5", 0xbf800000},
      {"cvt.rn.f32.f64 %r0, 0.1", 0x3dcccccd},
  });
}

TEST_F(ScalarTest, PackingAndLocalMemory) {
  expectResults({
      {"mov.b16 %h1, 1; mov.b16 %h2, 2; mov.b32 %r0, {%h1, %h2}", 0x20001},
      {"mov.b64 %d1, 0x500000007; mov.b64 {_, %r0}, %d1", 5},
      {"{ .reg .b16 low; mov.b32 %r1, 0x90003; mov.b32 {low, %h0}, %r1; }"
       "mov.b32 %r1, 0",
       9},
      {".local .align 4 .b8 stack[8]; st.local.b32 [stack+4], 0x8000;"
       "cvta.local.u64 %d1, stack; ld.s8 %r0, [%d1+5]",
       0xffffff80},
      {"mov.b32 %r0, %r9", 0xffffffff},
      {"ld.shared.b32 %r0, [smem]", 0xffffffff},
      {"st.shared.b32 [smem], 0x80017002; ld.shared.u16 %h0, [smem]", 0x7002},
      {"st.shared.v4.b32 [smem], {1, 2, 3, 0x80017002};"
       "ld.shared.u16 %r0, [smem+14]",
       0x8001},
  });
}
