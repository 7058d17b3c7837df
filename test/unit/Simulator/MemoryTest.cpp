//===- MemoryTest.cpp - Loads, stores and their checks --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "KernelTest.h"

using namespace fp8gemm::test;

using MemoryTest = KernelTest;

TEST_F(MemoryTest, VectorsPassThroughEverySpace) {
  for (unsigned i = 0; i < 128; ++i)
    in.set<uint32_t>(i, i * 0x01010101);
  expectCorrect(R"(
    .shared .align 16 .b8 staging[512];
    mul.wide.u32 %d0, %thread, 16;
    add.s64 %d1, %in, %d0;
    ld.global.nc.L1::no_allocate.v4.b32 {%r0, %r1, %r2, %r3}, [%d1];
    mov.b64 %d2, staging;
    add.s64 %d2, %d2, %d0;
    cvta.shared.u64 %d3, %d2;
    st.v4.b32 [%d3], {%r0, %r1, %r2, %r3};
    cvta.to.shared.u64 %d2, %d3;
    ld.shared.v2.b64 {%d4, %d5}, [%d2];
    add.s64 %d1, %out, %d0;
    add.s64 %d1, %d1, 32;
    st.global.v2.b64 [%d1+-32], {%d4, %d5};)",
                [&] { EXPECT_EQ(out.bytes, in.bytes); });
}

TEST_F(MemoryTest, Atomics) {
  config.block = 96;
  expectCorrect(R"(
    red.global.add.u32 [%out], %thread;
    sub.s32 %r0, %thread, 50;
    red.relaxed.gpu.global.min.s32 [%out+4], %r0;
    red.global.add.f32 [%out+8], 0.5;
    atom.global.cas.b32 %r1, [%out+12], 0, 7;
    setp.eq.b32 %p0, %r1, 0;
    @%p0 atom.global.exch.b32 %r1, [%out+16], 9;
    @%p0 red.global.add.u32 [%out+20], 1;)",
                [&] {
                  EXPECT_EQ(word(0), 95u * 96 / 2);
                  EXPECT_EQ(out.get<int32_t>(1), -50);
                  EXPECT_EQ(out.get<float>(2), 48);
                  EXPECT_EQ(word(3), 7u);
                  EXPECT_EQ(word(4), 9u);
                  EXPECT_EQ(word(5), 1u);
                });
}

TEST_F(MemoryTest, ReportsAccessesPastARegion) {
  regions[1].sizes[0] = 128;
  expectReport("st.global.b32 [%slot+0], 1;", "+0", "+4",
               "CTA 0, warp 0, lane 31, line 28: st.global.b32: global write");
  expectReport("ld.global.b32 %r0, [%out+124];", "124", "128",
               "reaches byte 128 of region 1, which ends at 128");
  expectReport("mov.b64 %d0, %out; ld.global.b32 %r0, [%d0];", "%out", "0",
               "below every region");
}

TEST_F(MemoryTest, ReportsThePaddingBetweenRows) {
  // Three rows of five words, eight words apart, stated in both orders.
  for (MemoryRegion region :
       {MemoryRegion{in.address(), 4, 2, {3, 5}, {8, 1}},
        MemoryRegion{in.address(), 4, 2, {5, 3}, {1, 8}}}) {
    regions[0] = region;
    expectReport("ld.global.b32 %r0, [%in+48];", "48", "52",
                 "byte 52 of region 0 is padding");
    expectReport("ld.global.v2.b32 {%r0, %r1}, [%in+8];", "+8", "+16",
                 "byte 20 of region 0 is padding");
  }
}

TEST_F(MemoryTest, RegionsMayInterleaveRepeatAndRunBackwards) {
  // Elements 0, 2, 4 and 3, 5, 7.
  regions[0] = {in.address() + 12, 4, 3, {2, 3, 9}, {-3, 2, 0}};
  for (int i = 0; i < 9; ++i)
    EXPECT_EQ(
        run("ld.global.b32 %r0, [%in+" + std::to_string(4 * i) + "];").ok(),
        i != 1 && i != 6 && i != 8)
        << i;
}

TEST_F(MemoryTest, ReportsAWriteToAnInput) {
  expectReport("st.global.b32 [%out], 1;", "%out", "%in",
               "in region 0, which is read-only");
}

TEST_F(MemoryTest, ReportsMisalignment) {
  expectReport("ld.global.v2.b64 {%d0, %d1}, [%in+16];", "16", "8",
               "must be a multiple of 16");
  expectReport("st.shared.b32 [smem+4], 0;", "+4", "+2", "misaligned address");
}

TEST_F(MemoryTest, ReportsAccessesPastOtherSpaces) {
  config.sharedBytes = 100;
  expectReport("st.shared.b32 [%smem+96], 0;", "96", "100",
               "at smem+100 is out of bounds");
  expectReport("st.shared.b32 [%smem+0], 0;", "+0", "+-4", "out of bounds");
  expectReport(".local .b32 stack[2]; st.local.b32 [stack+4], 0;", "+4", "+8",
               "a thread has 8");
  expectReport("ld.b32 %r0, [%map1+124];", "124", "128", "the parameters take");
  expectReport("st.b32 [%out], 0;", "%out", "%map0", "read-only");
}

TEST_F(MemoryTest, ReportsAWriteBeforeThePreviousKernelEnds) {
  config.dependent = true;
  expectReport("griddepcontrol.launch_dependents; griddepcontrol.wait;"
               "st.global.b32 [%slot], 1;",
               "griddepcontrol.wait;", "", "before griddepcontrol.wait");
}

/// Register m of lane l starts as the elements 64m + 2l and the next.
static std::string matrixRoundTrip(std::string_view store,
                                   std::string_view load) {
  return R"(
    mad.lo.u32 %r0, %thread, 0x20002, 0x10000;
    add.u32 %r1, %r0, 0x400040;
    add.u32 %r2, %r1, 0x400040;
    add.u32 %r3, %r2, 0x400040;
    mad.lo.u32 %r4, %thread, 16, %smem;
    )" + std::string(store) +
         "bar.warp.sync -1;" + std::string(load) + R"(
    mad.wide.u32 %d0, %thread, 16, %out;
    st.global.v4.b32 [%d0], {%r0, %r1, %r2, %r3};)";
}

TEST_F(MemoryTest, StoreMatrix) {
  const char *readRows = "ld.shared.v4.b32 {%r0, %r1, %r2, %r3}, [%r4];";
  ASSERT_TRUE(succeeds(run(matrixRoundTrip(
      "stmatrix.sync.aligned.m8n8.x4.shared.b16 [%r4], {%r0, %r1, %r2, %r3};",
      readRows))));
  for (unsigned i = 0; i < 256; ++i)
    EXPECT_EQ(out.get<uint16_t>(i), i);

  ASSERT_TRUE(succeeds(run(matrixRoundTrip(
      "stmatrix.sync.aligned.m8n8.x2.trans.shared.b16 [%r4], {%r0, %r1};",
      readRows))));
  for (unsigned i = 0; i < 256; ++i)
    EXPECT_EQ(out.get<uint16_t>(i),
              i < 128 ? i / 64 * 64 + i % 8 * 8 + i / 8 % 8 : 0xffff);
}

TEST_F(MemoryTest, LoadMatrixUndoesStoreMatrix) {
  std::string body = matrixRoundTrip(
      "stmatrix.sync.aligned.m8n8.x4.shared.b16 [%r4], {%r0, %r1, %r2, %r3};",
      "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%r3, %r2, %r1, %r0}, [%r4];");
  for (const std::string &text : {body, replaced(body, ".x4", ".x4.trans")}) {
    ASSERT_TRUE(succeeds(run(text)));
    for (unsigned i = 0; i < 128; ++i)
      EXPECT_EQ(word(i), i / 4 * 0x20002 + 0x10000 + (3 - i % 4) * 0x400040);
  }
  expectReport(body, "bar.warp.sync -1;", "@%first exit; bar.warp.sync -1;",
               "needs all 32 lanes");
}

TEST_F(KernelTest, BlackwellMoves32BytesOfGlobalMemory) {
  setTarget("sm_100a");
  for (uint32_t i = 0; i < 8; ++i)
    in.set(i, i + 1);
  const char *body = R"(
    ld.global.v4.b64 {%d0, %d1, %d2, %d3}, [%in];
    st.global.v4.b64 [%out], {%d3, %d2, %d1, %d0};
    ld.global.v8.b32 {%r0, %r1, %r2, %r3, %r4, %r5, %r6, %r7}, [%in+0];
    st.global.v8.b32 [%out+32], {%r7, %r6, %r5, %r4, %r3, %r2, %r1, %r0};)";
  expectCorrect(body, [&] {
    for (uint32_t i = 0; i < 8; ++i) {
      EXPECT_EQ(word(i), 7 - i / 2 * 2 + i % 2);
      EXPECT_EQ(word(8 + i), 8 - i);
    }
  });
  expectReport(body, "[%in+0]", "[%in+16]", "must be a multiple of 32");
  expectReport(body, "st.global.v8.b32 [%out+32]", "st.shared.v8.b32 [smem]",
               "unsupported type");
}
