//===- TmaTest.cpp - Tensor maps and bulk copies --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "KernelTest.h"

using namespace fp8gemm::test;

namespace {

constexpr int kRows = 20, kColumns = 200, kPitch = 208;

/// Both maps are of 20 rows of 200 bytes, with padding after each row.
class TmaTest : public KernelTest {
protected:
  TmaTest() {
    config.block = 1;
    for (size_t i = 0; i < Buffer::kBytes; ++i)
      in.bytes[i] = 1 + i % 251;
    for (int i = 0; i < 2; ++i) {
      uint64_t address = (i == 0 ? in : out).address();
      maps[i] = {TensorMapElement::U8, 2,        address,
                 {kColumns, kRows},    {kPitch}, {128, 16}};
      regions[i] = {address, 1, 2, {kRows, kColumns}, {kPitch, 1}, i == 1};
    }
  }

  uint8_t source(int row, int column) const {
    bool inside = row >= 0 && row < kRows && column >= 0 && column < kColumns;
    return inside ? in.bytes[row * kPitch + column] : 0;
  }

  /// Frees `out` to take a copy of shared memory.
  void makeOutputContiguous() {
    regions[1] = {out.address(), 1, 1, {Buffer::kBytes}, {1}, true};
  }
};

} // namespace

/// Loads a box of 2048 bytes to smem.
constexpr const char *kLoad = R"(
    prefetch.tensormap [%map0];
    mbarrier.init.shared.b64 [smem+4096], 1;
    mbarrier.arrive.expect_tx.shared.b64 _, [smem+4096], 2048;
    mov.b32 %r0, 128;
    mov.b32 %r1, 8;
    createpolicy.fractional.L2::evict_first.b64 %d0, 1.0;
    cp.async.bulk.prefetch.tensor.2d.L2.global.tile [%map0, {%r0, %r1}];
    cp.async.bulk.tensor.2d.shared::cluster.global.tile.mbarrier::complete_tx::bytes.L2::cache_hint
        [smem+0], [%map0, {%r0, %r1}], [smem+4096], %d0;
  WAIT:
    mbarrier.try_wait.parity.shared.b64 %p0, [smem+4096], 0;
    @!%p0 bra WAIT;
)";

/// Copies those bytes to `out` as they lie.
constexpr const char *kDump = R"(
    mov.u32 %r2, %ctaid.x;
    mad.wide.u32 %d1, %r2, 2048, %out;
    cp.async.bulk.global.shared::cta.bulk_group [%d1], [smem], 2048;
    cp.async.bulk.commit_group;
    cp.async.bulk.wait_group 0;
)";

constexpr const char *kStore = R"(
    cp.async.bulk.tensor.2d.global.shared::cta.tile.bulk_group
        [%map1, {%r0, %r1}], [smem];
    cp.async.bulk.commit_group;
    cp.async.bulk.wait_group.read 0;
)";

static std::string loadAnd(const char *rest) {
  return std::string(kLoad) + rest;
}

TEST_F(TmaTest, LoadsFillWhatIsOutsideWithZeros) {
  makeOutputContiguous();
  for (auto [column, row] : {std::pair{128, 8}, {-16, -3}, {0, 0}, {208, 0}}) {
    std::string body =
        replaced(loadAnd(kDump), "%r0, 128", "%r0, " + std::to_string(column));
    body = replaced(body, "%r1, 8", "%r1, " + std::to_string(row));
    ASSERT_TRUE(succeeds(run(body)));
    for (int i = 0; i < 2048; ++i)
      ASSERT_EQ(out.bytes[i], source(row + i / 128, column + i % 128)) << i;
  }
}

TEST_F(TmaTest, CoordinatesCountElementsOfTwoBytes) {
  makeOutputContiguous();
  maps[0].sizes[0] = kColumns / 2;
  maps[0].box[0] = 64;
  for (auto element : {TensorMapElement::F16, TensorMapElement::BF16}) {
    maps[0].element = element;
    out.bytes.fill(0xff);
    ASSERT_TRUE(succeeds(run(replaced(loadAnd(kDump), "%r0, 128", "%r0, 64"))));
    for (int i = 0; i < 2048; ++i)
      ASSERT_EQ(out.bytes[i], source(8 + i / 128, 128 + i % 128)) << i;
  }
}

TEST_F(TmaTest, SwizzlesFollowThePatternsOfTheIsa) {
  // For each line of 128 bytes, the chunk that is found at each position.
  constexpr int kPattern[8][8] = {
      {0, 1, 2, 3, 4, 5, 6, 7}, {1, 0, 3, 2, 5, 4, 7, 6},
      {2, 3, 0, 1, 6, 7, 4, 5}, {3, 2, 1, 0, 7, 6, 5, 4},
      {4, 5, 6, 7, 0, 1, 2, 3}, {5, 4, 7, 6, 1, 0, 3, 2},
      {6, 7, 4, 5, 2, 3, 0, 1}, {7, 6, 5, 4, 3, 2, 1, 0}};
  makeOutputContiguous();
  for (uint32_t width : {32, 64, 128}) {
    maps[0].swizzleBytes = width;
    maps[0].box = {width, 2048 / width};
    ASSERT_TRUE(succeeds(run(loadAnd(kDump))));
    for (unsigned i = 0; i < 2048; ++i) {
      unsigned line = i / 128;
      unsigned from =
          line * 128 + kPattern[line % (width / 16)][i / 16 % 8] * 16 + i % 16;
      ASSERT_EQ(out.bytes[i], source(8 + from / width, 128 + from % width))
          << width << ' ' << i;
    }
  }
}

TEST_F(TmaTest, BoxesOfThreeDimensions) {
  makeOutputContiguous();
  // The rows, as 4 groups of 5.
  maps[0] = {TensorMapElement::U8, 3,          in.address(), {kColumns, 5, 4},
             {kPitch, 5 * kPitch}, {128, 8, 2}};
  std::string body = replaced(loadAnd(kDump), ".2d", ".3d");
  ASSERT_TRUE(succeeds(run(replaced(body, "%r1}", "1, 2}"))));
  for (int i = 0; i < 2048; ++i) {
    int row = 1 + i / 128 % 8, group = 2 + i / 1024;
    ASSERT_EQ(out.bytes[i],
              row < 5 ? source(5 * group + row, 128 + i % 128) : 0);
  }
}

TEST_F(TmaTest, StoresUnswizzleAndClip) {
  maps[0].swizzleBytes = maps[1].swizzleBytes = 128;
  expectCorrect(loadAnd(kStore), [&] {
    for (int i = 0; i < 32 * kPitch; ++i) {
      int row = i / kPitch, column = i % kPitch;
      ASSERT_EQ(out.bytes[i],
                row >= 8 && column >= 128 ? source(row, column) : 0);
    }
  });
}

TEST_F(TmaTest, ReductionAddsAndFlushesSubnormals) {
  makeOutputContiguous();
  maps[1] = {TensorMapElement::F32, 1, out.address(), {3}, {}, {4}};
  for (int i = 0; i < 4; ++i)
    out.set<float>(i, i);
  expectCorrect(R"(
    st.shared.v4.f32 [smem], {0f00000001, 0f3f000000, 0f3f000000, 0f3f000000};
    fence.proxy.async.shared::cta;
    cp.reduce.async.bulk.tensor.1d.global.shared::cta.add.tile.bulk_group
        [%map1, {0}], [smem];
    cp.async.bulk.commit_group;
    cp.async.bulk.wait_group.read 0;)",
                [&] {
                  EXPECT_EQ(word(0), 0u);
                  EXPECT_EQ(out.get<float>(2), 2.5);
                  EXPECT_EQ(out.get<float>(3), 3);
                });
}

TEST_F(TmaTest, AStoreLandsOnlyWhenItIsAwaitedInFull) {
  makeOutputContiguous();
  std::string body = loadAnd(kDump) + R"(
    ld.global.b8 %r3, [%out];
    st.global.b8 [%out+2048], %r3;)";
  ASSERT_TRUE(succeeds(run(replaced(body, "wait_group", "wait_group.read"))));
  EXPECT_EQ(out.bytes[2048], 0);
  out.bytes = {};
  ASSERT_TRUE(succeeds(run(body)));
  EXPECT_EQ(out.bytes[2048], source(8, 128));
}

TEST_F(TmaTest, MulticastReachesEachCtaOfTheMask) {
  makeOutputContiguous();
  config.grid = config.cluster = 2;
  std::string body = std::string(R"(
    mbarrier.init.shared.b64 [smem+4096], 1;
    mbarrier.arrive.expect_tx.shared.b64 _, [smem+4096], 2048;
    barrier.cluster.arrive; barrier.cluster.wait;
    mad.lo.u32 %r0, %rank, 1024, %smem;
    mad.wide.u32 %d0, %rank, 1024, %in;
    mov.b16 %h0, 3;
    cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster
        [%r0], [%d0], 1024, [smem+4096], %h0;
  WAIT:
    mbarrier.try_wait.parity.shared.b64 %p0, [smem+4096], 0;
    @!%p0 bra WAIT;)") +
                     kDump;
  regions[0] = {in.address(), 1, 1, {2048}, {1}};
  expectCorrect(body, [&] {
    for (int i = 0; i < 4096; ++i)
      ASSERT_EQ(out.bytes[i], in.bytes[i % 2048]);
  });
  expectReport(body, "%h0, 3", "%h0, 7", "does not fit a cluster of 2");
  expectReport(body, "barrier.cluster.arrive; barrier.cluster.wait;", "",
               "has initialized no mbarrier");
}

TEST_F(TmaTest, ReportsMissingWaits) {
  std::string body = loadAnd(kStore) + "st.shared.b32 [smem+64], 0;";
  expectReport(
      body, "@!%p0 bra WAIT;", "",
      "smem+0 while the asynchronous copy of line 36 is still writing");
  expectReport(body, "read 0", "read 1",
               "overwrites smem+64 while the MMA or bulk copy of line 42 is "
               "still reading it");
  expectReport(body, "cp.async.bulk.commit_group;", "", "overwrites smem+64");
  expectReport(loadAnd(kStore), "cp.async.bulk.wait_group.read 0;", "",
               "the CTA exits while a bulk store of warp 0 is still reading");
  expectReport(body, "], 2048", "], 4096", "and 2048 bytes pending");
}

TEST_F(TmaTest, ReportsAMissingProxyFence) {
  const char *write = "st.shared.b32 [smem+64], 0; fence.proxy.async;";
  std::string body = loadAnd(write) + kStore;
  for (const char *wrong :
       {"st.shared.b32 [smem+64], 0;",
        "fence.proxy.async; st.shared.b32 [smem+64], 0;",
        "st.shared.b32 [smem+64], 0; fence.proxy.async.global;"})
    expectReport(body, write, wrong, "smem+64 with no fence.proxy.async");
}

TEST_F(TmaTest, ReportsBadOperands) {
  std::string body = loadAnd(kStore);
  expectReport(body, "[smem+0]", "[smem+64]", "must be a multiple of 128");
  expectReport(body, "[smem+0]", "[smem+48128]", "out of bounds");
  expectReport(body, "%r0, 128", "%r0, 120", "misaligned box");
  expectReport(body, "%r1, 8", "%r1, -8", "negative coordinate -8");
  expectReport(body, "[%map1,", "[%map0,", "read-only");
  expectReport(body, "[%map1,", "[%in,", "not an encoded tensor map");

  maps[0].sizes[0] = kPitch;
  EXPECT_TRUE(failsWith(run(body), "is padding between its rows"));
  maps[0].rank = 1;
  EXPECT_TRUE(failsWith(run(body), "the tensor map has rank 1"));
}

TEST_F(TmaTest, RefusesWhatTheDriverRefuses) {
  std::unique_ptr<Device> device = createSimulator({});
  TensorMap map;
  ASSERT_TRUE(succeeds(device->encodeTensorMap(maps[0], map)));
  auto expectRefusal = [&](std::string_view message, auto change) {
    TensorMapSpec spec = maps[0];
    change(spec);
    EXPECT_TRUE(failsWith(device->encodeTensorMap(spec, map), message));
  };
  expectRefusal("rank", [](auto &s) { s.rank = 6; });
  expectRefusal("address", [](auto &s) { s.address += 8; });
  expectRefusal("size 1", [](auto &s) { s.sizes[1] = 0; });
  expectRefusal("size 0", [](auto &s) { s.sizes[0] = (1ull << 32) + 1; });
  expectRefusal("stride 1", [](auto &s) { s.byteStrides[0] = 200; });
  expectRefusal("stride 1", [](auto &s) { s.byteStrides[0] = 1ull << 40; });
  expectRefusal("side 1", [](auto &s) { s.box[1] = 257; });
  expectRefusal("has 24 bytes", [](auto &s) { s.box[0] = 24; });
  expectRefusal("than the swizzle's 64", [](auto &s) { s.swizzleBytes = 64; });
  expectRefusal("the swizzle must", [](auto &s) { s.swizzleBytes = 16; });
  expectRefusal("L2 promotion", [](auto &s) { s.l2PromotionBytes = 32; });
  expectRefusal("more than shared memory", [](auto &s) {
    s.element = TensorMapElement::F32;
    s.box = {256, 256};
  });
}

TEST_F(KernelTest, AMulticastToPairsSignalsOneSideOfEach) {
  setTarget("sm_100a");
  config.grid = config.cluster = 4;
  maps[0] = {TensorMapElement::U8, 1, in.address(), {16}, {}, {16}, 0};
  in.set<uint32_t>(0, 42);
  // Rank 1 loads for ranks 1 and 3, whose peers wait for the bytes.
  const char *body = R"(
    and.b32 %r0, %rank, 1;
    or.b32 %r1, %r0, %thread;
    setp.eq.u32 %p0, %r1, 0;
    @%p0 mbarrier.init.shared.b64 [smem+128], 1;
    @%p0 mbarrier.arrive.expect_tx.shared.b64 _, [smem+128], 16;
    barrier.cluster.arrive; barrier.cluster.wait;
    mad.lo.u32 %r1, %thread, 4, %rank;
    setp.eq.u32 %p1, %r1, 1;
    mapa.shared::cluster.u32 %r2, %smem, 0;
    mov.b16 %h0, 0b1010;
    @%p1 cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster.cta_group::2
        [smem], [%map0, {0}], [%r2+128], %h0;
    @!%p0 bra MEET;
  WAIT:
    mbarrier.test_wait.parity.shared.b64 %p2, [smem+128], 0;
    @!%p2 bra WAIT;
  MEET:
    barrier.cluster.arrive; barrier.cluster.wait;
    ld.shared.b32 %r3, [smem];
    st.global.b32 [%slot], %r3;)";
  expectCorrect(body, [&] {
    for (size_t rank = 0; rank < 4; ++rank)
      EXPECT_EQ(word(32 * rank), rank % 2 == 1 ? 42 : 0xffffffff);
  });
  expectReport(body, ".cta_group::2", "", "CTA 1 has initialized no mbarrier");
}
