//===- MbarrierTest.cpp - mbarriers, cp.async and clusters ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "KernelTest.h"

using namespace fp8gemm::test;

using MbarrierTest = KernelTest;

/// One lane of warp 0 sends 0 to 9 through one slot, and warp 1 sums them. The
/// barrier at smem+0 says full and the one at smem+8 empty.
constexpr const char *kChannel = R"(
    @%first mbarrier.init.shared.b64 [smem], 1;
    @%first mbarrier.init.shared.b64 [smem+8], 32;
    bar.sync 0;
    mov.b32 %r0, 0;
    mov.b32 %r3, 0;
    setp.ge.u32 %p0, %thread, 32;
    @%p0 bra CONSUME;
    elect.sync _|%p0, -1;
    @!%p0 bra DONE;
  PRODUCE:
    lop3.b32 %r1, %r0, 1, 1, 0x6a; // (i & 1) ^ 1
    mbarrier.try_wait.parity.shared.b64 %p0, [smem+8], %r1;
    @!%p0 bra PRODUCE;
    st.shared.b32 [smem+16], %r0;
    mbarrier.arrive.release.cta.shared.b64 _, [smem];
    add.s32 %r0, %r0, 1;
    setp.lt.u32 %p0, %r0, 10;
    @%p0 bra PRODUCE;
  DONE:
    bar.warp.sync -1;
    ret;
  CONSUME:
    and.b32 %r1, %r0, 1;
    mbarrier.try_wait.parity.acquire.cta.shared::cta.b64 %p0, [smem], %r1, 1000;
    @!%p0 bra CONSUME;
    ld.shared.b32 %r2, [smem+16];
    mbarrier.arrive.shared.b64 %d0, [smem+8];
    add.s32 %r3, %r3, %r2;
    add.s32 %r0, %r0, 1;
    setp.ne.u32 %p0, %r0, 10;
    @%p0 bra CONSUME;
    st.global.b32 [%slot], %r3;)";

TEST_F(MbarrierTest, PhasesAlternate) {
  config.block = 64;
  expectCorrect(kChannel, [&] { EXPECT_EQ(word(63), 45u); });
}

TEST_F(MbarrierTest, ADeadlockNamesEachWarpAndItsBarrier) {
  config.block = 64;
  expectReport(
      kChannel, "[smem+8], 32", "[smem+8], 33",
      "simulator: kernel test: deadlock\n"
      "  CTA 0, warp 0, lanes 0x1, line 40: waits for parity 0 on the mbarrier "
      "at smem+8, which is in phase 0 with 1 of 33 arrivals and 0 bytes "
      "pending\n"
      "  CTA 0, warp 0, lanes 0xfffffffe, line 48: waits at bar.warp.sync for "
      "the rest of its warp\n"
      "  CTA 0, warp 1, line 52: waits for parity 1 on the mbarrier at smem+0, "
      "which is in phase 1 with 1 of 1 arrivals and 0 bytes pending");
}

TEST_F(MbarrierTest, ReportsMisuse) {
  config.block = 64;
  expectReport(kChannel, "bar.sync 0;", "", "initialized no mbarrier at smem+");
  expectReport(kChannel, "[smem+16], %r0", "[smem+12], %r0",
               "smem+12, which holds an mbarrier");
  expectReport(kChannel, "_, [smem];", "_, [smem], 2;",
               "2 arrivals on an mbarrier that is in phase 0 with 1 of 1");
  expectReport(kChannel, "and.b32 %r1, %r0, 1;", "mov.b32 %r1, %r0;",
               "the parity must be 0 or 1, not 2");
  expectReport(kChannel, "[smem], 1;", "[smem], %thread;",
               "count must be from 1");
}

TEST_F(MbarrierTest, APhaseWaitsForItsBytesAndATestMayFail) {
  config.block = 1;
  const char *body = R"(
    mbarrier.init.shared.b64 [smem], 1;
    mbarrier.expect_tx.relaxed.cta.shared.b64 [smem], 4;
    mbarrier.arrive.expect_tx.shared.b64 %d0, [smem], 12;
    mbarrier.test_wait.shared.b64 %p0, [smem], %d0;
    mbarrier.complete_tx.relaxed.cta.shared.b64 [smem], 16;
    mbarrier.test_wait.shared.b64 %p1, [smem], %d0;
    selp.b32 %r0, 1, 2, %p0;
    selp.b32 %r1, 1, 2, %p1;
    st.global.v2.b32 [%out], {%r0, %r1};
    mbarrier.inval.shared.b64 [smem];
    mbarrier.init.shared.b64 [smem], 2;)";
  expectCorrect(body, [&] {
    EXPECT_EQ(word(0), 2u);
    EXPECT_EQ(word(1), 1u);
  });
  expectReport(body, "mbarrier.inval.shared.b64 [smem];", "", "is in use");
}

/// Each lane copies a word, odd ones with no source, and reads its neighbour's.
constexpr const char *kCopyWords = R"(
    @%first mbarrier.init.shared.b64 [smem+128], 32;
    bar.warp.sync -1;
    mad.lo.u32 %r0, %thread, 4, %smem;
    mad.wide.u32 %d0, %thread, 4, %in;
    and.b32 %r1, %thread, 1;
    mad.lo.s32 %r1, %r1, -4, 4;
    cp.async.ca.shared.global [%r0], [%d0], 4, %r1;
    cp.async.mbarrier.arrive.noinc.shared.b64 [smem+128];
  WAIT:
    mbarrier.try_wait.parity.shared.b64 %p0, [smem+128], 0;
    @!%p0 bra WAIT;
    xor.b32 %r0, %r0, 4;
    ld.shared.b32 %r2, [%r0];
    st.global.b32 [%slot], %r2;)";

TEST_F(MbarrierTest, CopiesLandBeforeTheirArrival) {
  for (unsigned i = 0; i < 32; ++i)
    in.set<uint32_t>(i, 100 + i);
  // Lane 31 points past the end, but reads nothing.
  regions[0].sizes[0] = 124;
  auto check = [&] {
    for (unsigned i = 0; i < 32; ++i)
      EXPECT_EQ(word(i), i % 2 ? 99 + i : 0);
  };
  expectCorrect(kCopyWords, check);
  expectCorrect(replaced(kCopyWords, ".noinc.shared.b64 [smem+128];",
                         ".shared.b64 [smem+128];"
                         "mbarrier.arrive.shared.b64 _, [smem+128];"),
                check);
  expectReport(kCopyWords, "@!%p0 bra WAIT;", "", "is still writing it");
  expectReport(kCopyWords, ".noinc", "", "deadlock");
  expectReport(kCopyWords, "4, %r1;", "4;", "out of bounds");
}

TEST_F(MbarrierTest, CopyGroupsCompleteInOrder) {
  config.block = 1;
  in.set<uint32_t>(3, 5);
  const char *body = R"(
    cp.async.cg.shared.global [smem], [%in], 16;
    cp.async.commit_group;
    cp.async.ca.shared.global [smem+16], [%in], 8, %first;
    cp.async.commit_group;
    cp.async.wait_group 1;
    ld.shared.b32 %r0, [smem+12];
    cp.async.wait_all;
    ld.shared.b32 %r1, [smem+16];
    st.global.v2.b32 [%out], {%r0, %r1};)";
  expectCorrect(body, [&] { EXPECT_EQ(out.get<uint64_t>(0), 5u); });
  expectReport(body, "wait_group 1", "wait_group 2", "accesses smem+12 while");
  expectReport(body, "cp.async.wait_all;", "", "accesses smem+16 while");
}

namespace {
class ClusterTest : public KernelTest {
protected:
  ClusterTest() {
    config.grid = 8;
    config.cluster = 4;
  }
};
} // namespace

/// Each CTA reads the next one's rank from that one's shared memory.
constexpr const char *kReadPeer = R"(
    st.shared.b32 [smem], %rank;
    barrier.cluster.arrive.aligned;
    barrier.cluster.wait.aligned;
    add.s32 %r0, %rank, 1;
    and.b32 %r0, %r0, 3;
    mapa.shared::cluster.u32 %r1, %smem, %r0;
    ld.shared::cluster.b32 %r2, [%r1];
    cvta.shared.u64 %d0, smem;
    mapa.u64 %d0, %d0, %r0;
    ld.b32 %r3, [%d0];
    add.s32 %r2, %r2, %r3;
    st.global.b32 [%slot], %r2;
    barrier.cluster.arrive.relaxed; barrier.cluster.wait;)";

TEST_F(ClusterTest, CtasReachEachOthersMemory) {
  expectCorrect(kReadPeer, [&] {
    for (unsigned cta = 0; cta < 8; ++cta)
      EXPECT_EQ(word(32 * cta), (cta + 1) % 4 * 2);
  });
}

TEST_F(ClusterTest, ReportsPeersThatCannotBeReached) {
  expectReport(kReadPeer,
               "barrier.cluster.arrive.relaxed; barrier.cluster.wait;", "",
               "which has exited");
  expectReport(kReadPeer, "%r0, 3;", "%r0, 7;", "no CTA of rank 4");
  expectReport(kReadPeer, "ld.shared::cluster", "ld.shared", "not in this CTA");
}

TEST_F(ClusterTest, ReportsAnUnbalancedBarrier) {
  expectReport(kReadPeer, "barrier.cluster.wait.aligned;", "", "arrives again");
  expectReport(kReadPeer, "barrier.cluster.arrive.aligned;", "",
               "waits without barrier.cluster.arrive");
  expectReport(kReadPeer, "st.shared.b32 [smem], %rank;",
               "setp.eq.b32 %p0, %rank, 2; @%p0 bar.sync 1, 64;",
               "waits on the cluster's barrier for CTA 2, warp 0");
}

/// Every CTA sends 16 bytes from each lane to rank 0, which sums one word of
/// each. The senders' arrivals announce their bytes.
constexpr const char *kGather = R"(
    @%first mbarrier.init.shared.b64 [smem+2048], 4;
    fence.mbarrier_init.release.cluster;
    barrier.cluster.arrive.relaxed.aligned; barrier.cluster.wait.aligned;
    mapa.shared::cluster.u32 %r0, %smem, 0;
    @%first mbarrier.arrive.expect_tx.release.cluster.shared::cluster.b64 _, [%r0+2048], 512;
    mad.lo.u32 %r1, %rank, 32, %thread;
    mad.lo.u32 %r2, %r1, 16, %r0;
    st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.b32
        [%r2], {%rank, %rank, %rank, %r1}, [%r0+2048];
    setp.ne.b32 %p0, %rank, 0;
    @%p0 ret;
  WAIT:
    mbarrier.try_wait.parity.acquire.cluster.shared.b64 %p0, [smem+2048], 0;
    @!%p0 bra WAIT;
    ld.shared.b32 %r3, [%r2+524];
    ld.shared.b32 %r4, [%r2+1548];
    add.s32 %r3, %r3, %r4;
    st.global.b32 [%slot], %r3;)";

TEST_F(ClusterTest, AsyncStoresCountTheirBytes) {
  expectCorrect(kGather, [&] {
    for (unsigned lane = 0; lane < 32; ++lane)
      EXPECT_EQ(word(128 + lane), 128 + 2 * lane);
  });
  expectReport(kGather, "], 512;", "], 516;", "and 16 bytes pending");
  expectReport(kGather, "@!%p0 bra WAIT;", "", "is still writing it");
  expectReport(kGather, "@%p0 ret;", "ret;", "which has exited");
  expectReport(kGather, "%r1}, [%r0+2048]", "%r1}, [smem+2048]",
               "must be in the destination's CTA");
  expectReport(
      kGather,
      "barrier.cluster.arrive.relaxed.aligned; barrier.cluster.wait.aligned;",
      "", "has initialized no mbarrier");
}
