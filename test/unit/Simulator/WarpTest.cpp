//===- WarpTest.cpp - Divergence, shuffles and barriers -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "KernelTest.h"

#include <set>

using namespace fp8gemm::test;

using WarpTest = KernelTest;

TEST_F(WarpTest, SpecialRegistersPlaceEachThread) {
  config.grid = 6;
  config.cluster = 2;
  config.block = 40;
  expectCorrect(R"(
    mov.u32 %r0, %clusterid.x;
    mov.u32 %r1, %laneid;
    mov.u32 %r2, %nctaid.x;
    mad.lo.u32 %r0, %r0, 10, %rank;
    mad.lo.u32 %r0, %r0, 100, %r1;
    mad.lo.u32 %r0, %r0, 10, %r2;
    st.global.b32 [%slot], %r0;)",
                [&] {
                  for (unsigned i = 0; i < 240; ++i)
                    EXPECT_EQ(word(i), i / 80 * 10000 + i / 40 % 2 * 1000 +
                                           i % 40 % 32 * 10 + 6);
                  EXPECT_EQ(word(240), 0u);
                });
}

TEST_F(WarpTest, LanesReconvergeWhateverTheLayout) {
  // Lane l loops l times, in a block that lies after the code that follows it.
  expectCorrect(R"(
    mov.b32 %r0, 0;
    mov.b32 %r1, %thread;
    @!%first bra LOOP;
  JOIN:
    shfl.sync.bfly.b32 %r0, %r0, 31, 31, -1;
    st.global.b32 [%slot], %r0;
    ret;
  LOOP:
    add.s32 %r0, %r0, %r1;
    sub.s32 %r1, %r1, 1;
    setp.ne.b32 %p0, %r1, 0;
    @%p0 bra LOOP;
    bra.uni JOIN;)",
                [&] {
                  for (unsigned lane = 0; lane < 32; ++lane)
                    EXPECT_EQ(word(31 - lane), lane * (lane + 1) / 2);
                });
}

TEST_F(WarpTest, ScopesHaveTheirOwnNames) {
  expectCorrect(R"(
    mov.b32 %r0, 1;
    { .reg .b32 %r0; mov.b32 %r0, 2; bra L; trap; L: }
    { bra L; trap; L: .pragma "nounroll"; }
    and.b32 %r1, %thread, 1;
    targets: .branchtargets EVEN, ODD;
    brx.idx %r1, targets;
  ODD:
    add.s32 %r0, %r0, 10;
  EVEN:
    st.global.b32 [%slot], %r0;)",
                [&] {
                  EXPECT_EQ(word(4), 1u);
                  EXPECT_EQ(word(5), 11u);
                });
}

TEST_F(WarpTest, ASpinningLaneDoesNotStarveAnother) {
  expectCorrect(R"(
    @%first bra SET;
  SPIN:
    ld.volatile.global.b32 %r0, [%out];
    setp.eq.b32 %p0, %r0, 0;
    @%p0 bra SPIN;
  SET:
    st.volatile.global.b32 [%slot], 1;)",
                [&] { EXPECT_EQ(word(31), 1u); });
}

TEST_F(WarpTest, Collectives) {
  auto expectLanes = [&](const std::string &text, auto expected) {
    SCOPED_TRACE(text);
    ASSERT_TRUE(succeeds(run(text + "; st.global.b32 [%slot], %r0;")));
    for (unsigned lane = 0; lane < 32; ++lane)
      EXPECT_EQ(word(lane), static_cast<uint32_t>(expected(lane))) << lane;
  };
  expectLanes("shfl.sync.idx.b32 %r0, %thread, 3, 0x181f, -1",
              [](unsigned l) { return l / 8 * 8 + 3; });
  expectLanes("shfl.sync.up.b32 %r0, %thread, 2, 0, -1",
              [](unsigned l) { return l < 2 ? l : l - 2; });
  expectLanes("shfl.sync.down.b32 %r0|%p0, %thread, 2, 0x101f, -1;"
              "selp.b32 %r0, %r0, 99, %p0",
              [](unsigned l) { return l % 16 < 14 ? l + 2 : 99; });
  expectLanes("vote.sync.ballot.b32 %r0, !%first, -1",
              [](unsigned) { return ~1u; });
  expectLanes("vote.sync.any.pred %p0, %first, -1; selp.b32 %r0, 1, 0, %p0",
              [](unsigned) { return 1; });
  expectLanes("and.b32 %r1, %thread, 16; shl.b32 %r1, 0xffff, %r1;"
              "redux.sync.max.s32 %r0, %thread, %r1",
              [](unsigned l) { return l | 15; });
  expectLanes("elect.sync _|%p0, -1; selp.b32 %r0, 1, 0, %p0",
              [](unsigned l) { return l == 0; });
}

TEST_F(WarpTest, WarpBarrierJoinsLanesAtDifferentInstructions) {
  expectCorrect(R"(
    @%first bra WRITE;
    bar.warp.sync -1;
    ld.shared.b32 %r0, [smem];
    st.global.b32 [%slot], %r0;
    ret;
  WRITE:
    st.shared.b32 [smem], 7;
    bar.warp.sync -1;)",
                [&] { EXPECT_EQ(word(31), 7u); });
}

TEST_F(WarpTest, ReportsACollectiveThatALaneNeverReaches) {
  expectReport(R"(
    @%first bra SKIP;
    shfl.sync.idx.b32 %r0, %thread, 1, 31, 0xfffffffe;
  SKIP:
    bar.sync 0;)",
               "0xfffffffe", "-1", "waits for lanes 0x1 of its warp");
}

TEST_F(WarpTest, ReportsALaneOutsideItsMemberMask) {
  expectReport("elect.sync _|%p0, -1;", "-1", "0xffff",
               "lanes 0xffff0000 are not in the member mask");
}

/// The last warp exits, and the others pass their indices on through shared
/// memory.
constexpr const char *kRotate = R"(
    setp.ge.u32 %p0, %thread, 96;
    @%p0 ret;
    mad.lo.u32 %r0, %thread, 4, %smem;
    st.shared.b32 [%r0], %thread;
    bar.sync 0;
    add.s32 %r1, %thread, 32;
    rem.u32 %r1, %r1, 96;
    mad.lo.u32 %r0, %r1, 4, %smem;
    ld.shared.b32 %r2, [%r0];
    st.global.b32 [%slot], %r2;)";

TEST_F(WarpTest, BarrierDoesNotWaitForExitedWarps) {
  config.block = 128;
  expectCorrect(kRotate, [&] {
    for (unsigned i = 0; i < 96; ++i)
      EXPECT_EQ(word(i), (i + 32) % 96);
  });
}

TEST_F(WarpTest, TheSeedDecidesWhatAMissingBarrierDoes) {
  config.block = 128;
  std::string racy = replaced(kRotate, "bar.sync 0;", "");
  auto resultOf = [&](uint64_t seed) {
    options.seed = seed;
    EXPECT_TRUE(succeeds(run(racy)));
    return std::array{word(0), word(32), word(64)};
  };
  std::set<std::array<uint32_t, 3>> results;
  for (uint64_t seed = 0; seed < 16; ++seed) {
    EXPECT_EQ(resultOf(seed), resultOf(seed));
    results.insert(resultOf(seed));
  }
  EXPECT_GT(results.size(), 1u);
}

TEST_F(WarpTest, ReportsBarriersThatCannotComplete) {
  config.block = 64;
  const char *body = R"(
    setp.lt.u32 %p0, %thread, 32;
    @%p0 bar.arrive 3, 64;
    @!%p0 barrier.sync 3, 64;)";
  expectReport(body, "arrive 3", "arrive 4",
               "deadlock\n  CTA 0, warp 1, line 31: waits on barrier 3, which "
               "1 of 2 warps have reached");
  expectReport(body, "arrive 3, 64", "arrive 3, 96", "threads at a barrier");
  expectReport(body, "@%p0 bar.arrive 3, 64;",
               "@%p0 bar.arrive 3, 64; @%p0 bar.arrive 3, 64;",
               "arrives twice");
}

TEST_F(WarpTest, ReportsARegisterBudgetThatDoesNotAddUp) {
  config.block = 384;
  bounds = ".reqntid 384 .minnctapersm 1";
  const char *body = R"(
    setp.lt.u32 %p0, %thread, 128;
    @%p0 setmaxnreg.dec.sync.aligned.u32 40;
    @!%p0 setmaxnreg.inc.sync.aligned.u32 232;)";
  expectReport(body, "232", "240", "waits for 72 more registers");
  expectReport(body, "40;", "176;", "has 168 registers, so 176 is no decrease");
}

TEST_F(WarpTest, ReportsATrap) {
  expectReport("setp.eq.b32 %p0, %thread, 32; @%p0 trap;", "32;", "31;",
               "the kernel trapped");
}

TEST_F(WarpTest, GivesUpOnAnEndlessLoop) {
  options.stepLimit = 100000;
  expectReport(R"(
    mov.b32 %r0, 0;
  LOOP:
    add.s32 %r0, %r0, 2;
    setp.ne.b32 %p0, %r0, 100;
    @%p0 bra LOOP;)",
               "100", "101", "limit of 100000 steps");
}
