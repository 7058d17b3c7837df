//===- OrderingTest.cpp - Proxy fences and dependent launch ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "KernelTest.h"

using namespace fp8gemm::test;

namespace {
class OrderingTest : public KernelTest {
protected:
  OrderingTest() { config.block = 64; }
};
} // namespace

/// Warp 0 uses 256 bytes and says so; thread 32 then has TMA refill them.
constexpr const char *kRefill = R"(
    @%first mbarrier.init.shared.b64 [smem+4096], 1;
    @%first mbarrier.init.shared.b64 [smem+4104], 1;
    bar.sync 0;
    setp.ge.u32 %p1, %thread, 32;
    @%p1 bra PRODUCER;
    ld.shared.b32 %r0, [smem+64];
    /* consumer */
    bar.warp.sync -1;
    @%first mbarrier.arrive.release.cta.shared.b64 _, [smem+4096];
    /* too late */
    ret;
  PRODUCER:
    setp.ne.u32 %p1, %thread, 32;
    @%p1 ret;
    /* too early */
  EMPTY:
    mbarrier.try_wait.parity.shared.b64 %p0, [smem+4096], 0;
    @!%p0 bra EMPTY;
    /* producer */
    mbarrier.arrive.expect_tx.shared.b64 _, [smem+4104], 256;
    cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes
        [smem], [%in], 256, [smem+4104];
  FULL:
    mbarrier.try_wait.parity.shared.b64 %p0, [smem+4104], 0;
    @!%p0 bra FULL;
)";
constexpr const char *kFence = "fence.proxy.async.shared::cta;";

static std::string refillWithFenceAt(const char *place) {
  return replaced(kRefill, place, kFence);
}

TEST_F(OrderingTest, TmaMayNotRefillWhatThreadsUsedWithoutAFence) {
  for (auto [access, message] :
       {std::pair{"ld.shared.b32 %r0, [smem+64];", "after the read of line"},
        {"ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r0}, [smem+64];",
         "after the read of line"},
        {"st.shared.b32 [smem+64], 0;", "after the write of line"}})
    for (const char *place : {"/* consumer */", "/* producer */"})
      expectReport(
          replaced(refillWithFenceAt(place), "ld.shared.b32 %r0, [smem+64];",
                   access),
          kFence, "",
          std::string("overwrites smem+64 with no fence.proxy.async ") +
              message);
}

TEST_F(OrderingTest, AFenceCountsOnlyBetweenTheTwoAccessesInEveryOrder) {
  for (const char *place : {"/* too early */", "/* too late */"})
    for (options.seed = 0; options.seed < 16; ++options.seed)
      EXPECT_TRUE(failsWith(run(refillWithFenceAt(place)), "with no fence"));
}

TEST_F(OrderingTest, ARelaxedArrivalPassesNoFenceOn) {
  expectReport(refillWithFenceAt("/* consumer */"), "arrive.release",
               "arrive.relaxed", "with no fence");
}

TEST_F(OrderingTest, AFenceDoesNotCoverACopyInFlight) {
  std::string copy = "@%first cp.async.ca.shared.global [smem+64], [%in], 4;";
  std::string body = replaced(kRefill, "ld.shared.b32 %r0, [smem+64];",
                              copy + "cp.async.wait_all;" + kFence);
  expectReport(body, std::string("cp.async.wait_all;") + kFence,
               std::string(kFence) + "cp.async.wait_all;",
               "with no fence.proxy.async after the write");
}

TEST_F(OrderingTest, TmaMayNotReadWhatThreadsWroteToGlobalMemory) {
  std::string body =
      replaced(refillWithFenceAt("/* consumer */"), "[%in]", "[%out]");
  body = replaced(body, "bar.sync 0;",
                  "st.global.b8 [%out+255], 1; fence.proxy.async.global;"
                  "st.global.b8 [%out+256], 1; bar.sync 0;");
  expectReport(body, "fence.proxy.async.global;", kFence,
               "with no fence.proxy.async after the write");
}

TEST_F(OrderingTest, OnlyConstantsMayBeReadBeforeThePreviousKernelEnds) {
  config.dependent = true;
  regions[0].constant = true;
  const char *body = "ld.global.b32 %r0, [%in]; griddepcontrol.wait;"
                     "ld.global.b32 %r0, [%out];";
  const char *message = "reads what an earlier kernel may still write";
  expectReport(body, "[%in]", "[%out]", message);
  regions[0].constant = false;
  EXPECT_TRUE(failsWith(run(body), message));
  EXPECT_TRUE(failsWith(
      run(refillWithFenceAt("/* consumer */") + "griddepcontrol.wait;"),
      message));
}

TEST_F(OrderingTest, AnotherWarpsWaitCountsOnlyThroughABarrier) {
  config.dependent = true;
  for (const char *access :
       {"ld.global.b32 %r0, [%in];", "st.global.b32 [%slot], 1;"})
    expectReport(std::string("@%first griddepcontrol.wait; bar.sync 0;") +
                     access,
                 "bar.sync 0;", "", "before griddepcontrol.wait");
}

TEST_F(OrderingTest, ADependentLaunchMustWait) {
  config.dependent = true;
  expectReport("griddepcontrol.launch_dependents; griddepcontrol.wait;",
               "griddepcontrol.wait;", "", "ends without griddepcontrol.wait");
}
