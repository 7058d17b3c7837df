//===- TensorMemoryTest.cpp - Allocation, tcgen05.ld and tcgen05.st -------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "KernelTest.h"

#include <set>

using namespace fp8gemm::test;

namespace {

constexpr const char *kAllocate =
    "@%p0 tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [smem], 64;";
constexpr const char *kFree =
    "@%p0 tcgen05.dealloc.cta_group::1.sync.aligned.b32 %r0, 64;";
constexpr const char *kRelinquish =
    "@%p0 tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned;";
constexpr const char *kAwaitStores = "tcgen05.wait::st.sync.aligned;";
constexpr const char *kAwaitLoads = "tcgen05.wait::ld.sync.aligned;";

class TensorMemoryTest : public KernelTest {
protected:
  TensorMemoryTest() {
    setTarget("sm_100a");
    config.block = 128;
  }

  /// Runs `body` with 64 columns at %r0, and the warp's lanes of them at %r1.
  static std::string withColumns(const std::string &body) {
    return std::string("setp.lt.u32 %p0, %thread, 32;") + kAllocate + R"(
      /* allocated */
      bar.sync 0;
      ld.shared.b32 %r0, [smem];
      and.b32 %r1, %thread, 96;
      mad.lo.u32 %r1, %r1, 0x10000, %r0;
    )" + body +
           "bar.sync 0;" + kFree;
  }

  /// Fills 16 columns with 256 lane + column, then stores what `load` puts in
  /// %r30 and on.
  static std::string readBack(const std::string &load, int numRegisters) {
    std::string text, values;
    for (int i = 0; i < 16; ++i) {
      std::string reg = "%r" + std::to_string(10 + i);
      text +=
          "mad.lo.u32 " + reg + ", %thread, 256, " + std::to_string(i) + ";";
      values += (i == 0 ? "" : ", ") + reg;
    }
    text += "tcgen05.st.sync.aligned.32x32b.x16.b32 [%r1], {" + values + "};" +
            kAwaitStores + load + kAwaitLoads;
    for (int i = 0; i < numRegisters; ++i)
      text += "st.global.b32 [%slot+" + std::to_string(512 * i) + "], %r" +
              std::to_string(30 + i) + ";";
    return withColumns(text);
  }

  static std::string kernel() {
    return readBack("tcgen05.ld.sync.aligned.32x32b.x1.b32 {%r30}, [%r1+5];",
                    1);
  }

  static std::string inPair(const std::string &body) {
    return replaced(body, "cta_group::1", "cta_group::2");
  }

  /// What one thread of the second warp holds, as 256 lane + column with the
  /// lane counted from the warp's first.
  std::vector<uint32_t> cellsOf(int thread, int numRegisters) const {
    std::vector<uint32_t> cells(numRegisters);
    for (int i = 0; i < numRegisters; ++i)
      cells[i] = word(128 * i + 32 + thread) - 32 * 256;
    return cells;
  }
};

using testing::ElementsAre;

} // namespace

TEST_F(TensorMemoryTest, ExistsOnlyOnItsTargets) {
  for (const char *chip : {"sm_100a", "sm_100f", "sm_103a", "sm_110a"}) {
    setTarget(chip);
    ASSERT_TRUE(succeeds(run(kernel())));
    for (uint32_t thread = 0; thread < 128; ++thread)
      ASSERT_EQ(word(thread), 256 * thread + 5);
  }
  for (const char *chip : {"sm_90a", "sm_100", "sm_120a"}) {
    setTarget(chip);
    EXPECT_TRUE(failsWith(run(kernel()), "needs .target sm_100a"));
  }
}

TEST_F(TensorMemoryTest, ShapesOfSixteenLanes) {
  auto load = [&](const std::string &form, int numRegisters) {
    return run(readBack("tcgen05.ld.sync.aligned." + form, numRegisters));
  };
  ASSERT_TRUE(succeeds(load("16x256b.x2.b32 {%r30, %r31, %r32, %r33, %r34, "
                            "%r35, %r36, %r37}, [%r1];",
                            8)));
  EXPECT_THAT(cellsOf(7, 8), ElementsAre(0x106, 0x107, 0x906, 0x907, 0x10e,
                                         0x10f, 0x90e, 0x90f));
  ASSERT_TRUE(succeeds(
      load("16x128b.x2.b32 {%r30, %r31, %r32, %r33}, [%r1+0x100000];", 4)));
  EXPECT_THAT(cellsOf(7, 4), ElementsAre(0x1103, 0x1903, 0x1107, 0x1907));
  ASSERT_TRUE(succeeds(load("16x64b.x2.b32 {%r30, %r31}, [%r1];", 2)));
  EXPECT_THAT(cellsOf(5, 2), ElementsAre(0x900, 0x902));
  EXPECT_THAT(cellsOf(6, 2), ElementsAre(0x101, 0x103));
  ASSERT_TRUE(succeeds(load("16x32bx2.x2.b32 {%r30, %r31}, [%r1], 8;", 2)));
  EXPECT_THAT(cellsOf(21, 2), ElementsAre(0x508, 0x509));
}

TEST_F(TensorMemoryTest, AllocationsDoNotAlwaysStartAtZero) {
  std::set<uint32_t> addresses;
  expectCorrect(withColumns("st.global.b32 [%slot], %r0;"),
                [&] { addresses.insert(word(0)); });
  EXPECT_THAT(addresses, ElementsAre(0, 64, 128, 192, 256, 320, 384, 448));
}

TEST_F(TensorMemoryTest, ReportsOtherLanesAndColumns) {
  expectReport(kernel(), "[%r1+5]", "[%r0+5]", "but this warp reaches only");
  expectReport(kernel(), "[%r1+5]", "[%r1+0x100005]", "reaches only");
  expectReport(kernel(), "32x32b.x1.b32 {%r30}, [%r1+5]",
               "16x64b.x1.b32 {%r30}, [%r1+0x80000]", "a multiple of 16");
  expectReport(kernel(), "[%r1+5]", "[%thread]", "disagree on the address");
  expectReport(kernel(), "[%r1+5]", "[%r1+64]", "not allocated");
  expectReport(kernel(), "[%r1+5]", "[%r1+16]", "which nothing has written");
}

TEST_F(TensorMemoryTest, ReportsMissingWaits) {
  expectReport(kernel(), kAwaitStores, "", "while the tcgen05.st of line");
  expectReport(kernel(), kAwaitLoads, kAwaitStores,
               "that no tcgen05.wait::ld has awaited");
  expectReport(kernel(), kAwaitLoads,
               "tcgen05.st.sync.aligned.32x32b.x1.b32 [%r1+5], {%r0};",
               "while the tcgen05.ld of line");
}

TEST_F(TensorMemoryTest, ReportsMistakesOfAllocation) {
  expectReport(kernel(), kFree, "", "exits with 64 columns");
  expectReport(kernel(), "%r0, 64;", "%r0, 32;", "no allocation of 32 columns");
  expectReport(kernel(), "[smem], 64", "[smem], 96", "a power of two");
  expectReport(kernel(), "/* allocated */", replaced(kAllocate, "64", "128"),
               "after a smaller allocation");
  expectReport(replaced(kernel(), "/* allocated */", kRelinquish), kFree,
               kAllocate, "has relinquished");
  expectReport(replaced(kernel(), ", 64;", ", 512;"), "/* allocated */",
               kAllocate, "waits for 64 free columns");
  expectReport(kernel(), std::string("bar.sync 0;") + kFree, kFree,
               "of tensor memory");
  config.grid = config.cluster = 2;
  expectReport(kernel(), kFree, inPair(kFree), "have .cta_group::1");
}

TEST_F(TensorMemoryTest, APairAllocatesAndFreesTogether) {
  const char *meet = "barrier.cluster.arrive; barrier.cluster.wait;";
  std::string body =
      inPair(replaced(kernel(), kFree, std::string(meet) + kFree));
  EXPECT_TRUE(failsWith(run(body), "needs a cluster of even size"));
  config.grid = config.cluster = 2;
  expectReport(body, meet, "", "of tensor memory");
  expectReport(body, "setp.lt", "setp.eq.u32 %p1, %rank, 1; @%p1 ret; setp.lt",
               "pair");
  expectReport(replaced(body, "setp.lt", "shl.b32 %r2, 64, %rank; setp.lt"),
               "[smem], 64", "[smem], %r2", "made another request");
}
