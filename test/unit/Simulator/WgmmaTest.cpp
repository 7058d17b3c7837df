//===- WgmmaTest.cpp - Hopper's warp-group MMA ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "KernelTest.h"
#include "MmaOperand.h"

#include <cmath>
#include <random>

using namespace fp8gemm::test;

namespace {

/// The integers 0 to 4.
constexpr uint8_t kE4M3[] = {0x00, 0x38, 0x40, 0x44, 0x48};
constexpr uint8_t kE5M2[] = {0x00, 0x3c, 0x40, 0x42, 0x44};
constexpr int kK = 128;
/// B's place, both in `in` and in shared memory. A is at 0.
constexpr int kOffsetOfB = 64 * kK;
constexpr int kOffsetOfMetadata = 49152;

/// Multiplies 64 rows of e4m3 by N rows of e5m2 over a K of 128.
class WgmmaTest : public KernelTest {
protected:
  WgmmaTest() {
    config.block = 128;
    std::mt19937 random(1);
    for (size_t i = 0; i < values.size(); ++i) {
      int magnitude = random() % 5;
      bool negative = random() % 2;
      values[i] = negative ? -magnitude : magnitude;
      in.bytes[i] = (i < kOffsetOfB ? kE4M3 : kE5M2)[magnitude] | negative << 7;
    }
  }

  /// Fills both operands with s8 of every value.
  void useIntegers() {
    isInteger = true;
    std::mt19937 random(2);
    for (size_t i = 0; i < values.size(); ++i) {
      values[i] = static_cast<int16_t>(static_cast<int>(random() % 256) - 128);
      in.bytes[i] = static_cast<uint8_t>(values[i]);
    }
  }

  /// Fills both operands with f16 or bf16, which halves K.
  void useHalves(const std::string &type) {
    halfType = type;
    MmaOperand rows(64 + 256, kK, type, 4);
    values.fill(0);
    for (size_t row = 0; row < rows.bytes.size(); ++row) {
      std::copy_n(rows.bytes[row].begin(), kK, &in.bytes[row * kK]);
      std::copy_n(rows.values[row].begin(), kK / 2, &values[row * kK]);
    }
  }

  /// Takes the first half of each row of A as the kept elements of a 2:4 row,
  /// and writes two words of metadata for each thread.
  void makeSparse() {
    isSparse = true;
    widthOfA = 64;
    std::mt19937 random(3);
    for (int row = 0; row < 64; ++row) {
      std::array<int16_t, kK> dense{};
      for (int k = 0; k < kK; k += 4) {
        int first = random() % 3;
        int second = first + 1 + random() % (3 - first);
        dense[k + first] = values[row * kK + k / 2];
        dense[k + second] = values[row * kK + k / 2 + 1];
        int thread =
            row / 16 * 32 + row % 8 * 4 + k % 64 / 32 * 2 + row % 16 / 8;
        int index = kOffsetOfMetadata / 4 + 2 * thread + k / 64;
        uint32_t nibble = first | second << 2;
        in.set(index, in.get<uint32_t>(index) | nibble << k % 32);
      }
      std::copy(dense.begin(), dense.end(), &values.at(row * size_t{kK}));
    }
  }

  /// TMA lays out K in slabs as wide as the swizzle, or 16 bytes without one.
  static std::string descriptor(int offset, int rows, int k, uint32_t width) {
    uint64_t start = offset + k / width * rows * width + k % width;
    uint64_t mode = width == 128 ? 1 : width == 64 ? 2 : width == 32 ? 3 : 0;
    return std::to_string(start / 16 | uint64_t(rows) << 16 |
                          uint64_t(8 * width / 16) << 32 | mode << 62);
  }

  /// The MMA for the `step`th 32 bytes of K, or 64 if A is sparse.
  std::string mma(int step) const {
    int k = isSparse ? 64 : 32;
    std::string form =
        "k" + std::to_string(k) + (isInteger ? ".s32.s8.s8" : ".f32.e4m3.e5m2");
    std::string immediates = isInteger ? "" : ", 1, 1";
    if (!halfType.empty()) {
      form = "k16.f32." + halfType + "." + halfType;
      immediates += ", 0, 0";
    }
    std::string accumulators;
    for (int i = 0; i < n / 2; ++i)
      accumulators += (i == 0 ? "{%r" : ", %r") + std::to_string(10 + i);
    return "add.s64 %d1, %d0, " +
           descriptor(0, 64, 32 * step, widthOfA.value_or(width)) +
           ";\nadd.s64 %d2, %d0, " +
           descriptor(kOffsetOfB, n, k * step, width) + ";\nwgmma.mma_async" +
           (isSparse ? ".sp" : "") + ".sync.aligned.m64n" + std::to_string(n) +
           form + " " + accumulators + "}, %d1, %d2, " +
           (isSparse ? "%r" + std::to_string(5 + step) + ", 0, " : "") +
           (step == 0 ? "0" : "1") + immediates + ";\n";
  }

  /// A kernel that loads both operands, runs `mmas` and stores row `%thread` of
  /// accumulators.
  std::string kernelAround(const std::string &mmas) {
    for (int i = 0; i < 2; ++i) {
      uint32_t rows = i == 0 ? 64 : n;
      uint32_t slab = i == 0 ? widthOfA.value_or(width) : width;
      maps[i] = {TensorMapElement::U8,
                 3,
                 in.address() + i * kOffsetOfB,
                 {slab, rows, kK / slab},
                 {kK, slab},
                 {slab, rows, kK / slab},
                 slab == 16 ? 0 : static_cast<int>(slab)};
    }
    std::string text = R"(
      @%first mbarrier.init.shared.b64 [smem+40960], 1;
      bar.sync 0;
      @%first mbarrier.arrive.expect_tx.shared.b64 _, [smem+40960], )" +
                       std::to_string((64 + n) * kK) + R"(;
      @%first cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes
          [smem], [%map0, {0, 0, 0}], [smem+40960];
      @%first cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes
          [smem+8192], [%map1, {0, 0, 0}], [smem+40960];
    WAIT:
      mbarrier.try_wait.parity.shared.b64 %p0, [smem+40960], 0;
      @!%p0 bra WAIT;
      bfe.u32 %r0, %smem, 4, 14;
      cvt.u64.u32 %d0, %r0;
      mad.wide.u32 %d3, %thread, 512, %out;
    )" + mmas;
    for (int i = 0; i < n / 2; ++i)
      text += "st.global.b32 [%d3+" + std::to_string(4 * i) + "], %r" +
              std::to_string(10 + i) + ";\n";
    return text;
  }

  /// Two groups in flight.
  std::string kernel() {
    return kernelAround("wgmma.fence.sync.aligned;\n" + mma(0) + mma(1) +
                        "wgmma.commit_group.sync.aligned;\n" + mma(2) + mma(3) +
                        "wgmma.commit_group.sync.aligned; /* issued */\n"
                        "wgmma.wait_group.sync.aligned 0; /* awaited */\n");
  }

  /// Four MMAs in flight, each with registers of its own for A, from %r140.
  std::string kernelWithAInRegisters() {
    std::string loads = R"(
      bfe.u32 %r1, %thread, 2, 3;
      shr.u32 %r2, %thread, 5;
      mad.lo.u32 %r1, %r2, 16, %r1; // the row
      and.b32 %r2, %thread, 3;
      mad.lo.u32 %r1, %r1, 32, %r2;
      mad.wide.u32 %d4, %r1, 4, %in;
    )";
    std::string mmas;
    for (int step = 0; step < 4; ++step) {
      std::string list;
      for (int i = 0; i < 4; ++i) {
        std::string reg = "%r" + std::to_string(140 + 4 * step + i);
        loads += "ld.global.b32 " + reg + ", [%d4+" +
                 std::to_string(i % 2 * 8 * kK + 32 * step + i / 2 * 16) +
                 "];\n";
        list += (i == 0 ? "{" : ", ") + reg;
      }
      mmas += replaced(mma(step), "}, %d1", "}, " + list + "}");
      mmas += step == 0 ? "/* begun */\n" : "";
    }
    // Only an A in shared memory has an immediate that transposes it.
    if (!halfType.empty())
      mmas = replaced(mmas, ", 0, 0;", ", 0;");
    return kernelAround(loads + "wgmma.fence.sync.aligned; /* fenced */\n" +
                        mmas +
                        "wgmma.commit_group.sync.aligned; /* issued */\n"
                        "wgmma.wait_group.sync.aligned 0;\n");
  }

  std::string sparseKernel() {
    return kernelAround("mad.wide.u32 %d4, %thread, 8, %in;\n"
                        "ld.global.v2.b32 {%r5, %r6}, [%d4+" +
                        std::to_string(kOffsetOfMetadata) +
                        "];\nwgmma.fence.sync.aligned;\n" + mma(0) + mma(1) +
                        "wgmma.commit_group.sync.aligned;\n"
                        "wgmma.wait_group.sync.aligned 0;\n");
  }

  void expectProduct(int kEnd = kK, int sign = 1) {
    for (int row = 0; row < 64; ++row) {
      for (int column = 0; column < n; ++column) {
        int sum = 0;
        for (int k = 0; k < kEnd; ++k)
          sum += values[row * kK + k] * values[kOffsetOfB + column * kK + k];
        int thread = row / 16 * 32 + row % 8 * 4 + column % 8 / 2;
        int element = column / 8 * 4 + row % 16 / 8 * 2 + column % 2;
        int index = thread * 128 + element;
        double result = out.get<float>(index);
        if (isInteger)
          result = out.get<int32_t>(index);
        ASSERT_EQ(result, sign * sum) << "row " << row << ", column " << column;
        ASSERT_EQ(std::signbit(result), sign * sum < 0);
      }
    }
  }

  int n = 16;
  uint32_t width = 128;
  std::optional<uint32_t> widthOfA;
  bool isInteger = false, isSparse = false;
  std::string halfType;
  std::array<int16_t, (64 + 256) * kK> values;
};

} // namespace

TEST_F(WgmmaTest, EveryWidthOfResult) {
  for (n = 8; n <= 256; n += 8) {
    ASSERT_TRUE(succeeds(run(kernel()))) << n;
    expectProduct();
  }
}

TEST_F(WgmmaTest, EverySwizzle) {
  for (width = 16; width <= 128; width *= 2)
    expectCorrect(kernel(), [&] { expectProduct(); });
}

TEST_F(WgmmaTest, MultipliesIntegers) {
  useIntegers();
  for (n = 8; n <= 256; n += n < 32 ? 8 : 16) {
    ASSERT_TRUE(succeeds(run(kernel()))) << n;
    expectProduct();
  }
  n = 40;
  EXPECT_TRUE(failsWith(run(kernel()), "must be a multiple of 16"));
}

TEST_F(WgmmaTest, IntegersWrapUnlessTheySaturate) {
  useIntegers();
  std::fill(in.bytes.begin(), in.bytes.end(), 0x80);
  std::string body =
      replaced(replaced(kernel(), "%d2, 0;", "%d2, 1;"), "wgmma.fence",
               "mov.b32 %r10, 0x7fffffff; wgmma.fence");
  ASSERT_TRUE(succeeds(run(body)));
  EXPECT_EQ(word(0), 0x7fffffffu + kK * 128 * 128);
  ASSERT_TRUE(succeeds(run(replaced(body, ".s32.s8", ".satfinite.s32.s8"))));
  EXPECT_EQ(word(0), 0x7fffffffu);
  ASSERT_TRUE(succeeds(run(replaced(body, ".s8.s8", ".u8.s8"))));
  EXPECT_EQ(word(0), 0x7fffffffu - kK * 128 * 128);
}

TEST_F(WgmmaTest, MultipliesSparseFloats) {
  makeSparse();
  for (uint32_t slab : {16, 32, 64, 128}) {
    widthOfA = slab;
    for (uint32_t slabOfB : {16, 64, 128}) {
      width = slabOfB;
      ASSERT_TRUE(succeeds(run(sparseKernel())));
      expectProduct();
    }
  }
}

TEST_F(WgmmaTest, MultipliesSparseIntegers) {
  useIntegers();
  makeSparse();
  n = 256;
  ASSERT_TRUE(succeeds(run(sparseKernel())));
  expectProduct();
}

TEST_F(WgmmaTest, ReportsInvalidMetadata) {
  makeSparse();
  expectReport(sparseKernel(), "wgmma.fence", "mov.b32 %r6, 0; wgmma.fence",
               "puts two elements in one place");
  expectReport(sparseKernel(), "wgmma.fence",
               "mov.b32 %r5, 0xa4444444; wgmma.fence",
               "puts two elements in one place");
  expectReport(sparseKernel(), "%r5, 0,", "%r5, 1,", "operand 5");
  expectReport(sparseKernel(), "k64", "k32", "must be m64nNk64");
}

TEST_F(WgmmaTest, NegatesAnOperand) {
  ASSERT_TRUE(succeeds(run(replaced(kernel(), ", 1, 1;", ", 1, -1;"))));
  expectProduct(kK, -1);
}

TEST_F(WgmmaTest, MultipliesHalves) {
  for (const char *type : {"f16", "bf16"}) {
    useHalves(type);
    for (width = 16; width <= 128; width *= 2) {
      for (int columns : {8, 40, 256}) {
        n = columns;
        ASSERT_TRUE(succeeds(run(kernel())));
        expectProduct();
      }
    }
  }
}

TEST_F(WgmmaTest, NegatesHalves) {
  useHalves("bf16");
  for (const char *signs : {", -1, 1, 0, 0;", ", 1, -1, 0, 0;"}) {
    ASSERT_TRUE(succeeds(run(replaced(kernel(), ", 1, 1, 0, 0;", signs))));
    expectProduct(kK, -1);
  }
}

TEST_F(WgmmaTest, RefusesOtherFormsOfHalves) {
  useHalves("f16");
  auto expectRefusal = [&](const std::string &body, const char *right,
                           const char *wrong, const char *why) {
    EXPECT_TRUE(failsWith(run(replaced(body, right, wrong)), why));
  };
  expectRefusal(kernel(), ", 0, 0;", ", 1, 0;", "a transposed A is not");
  expectRefusal(kernel(), ", 0, 0;", ", 0, 1;", "a transposed B is not");
  expectRefusal(kernel(), "k16", "k32", "must be m64nNk16");
  expectRefusal(kernel(), ".f16.f16", ".f16.bf16", "another of the same type");
  expectRefusal(kernel(), "k16.f32", "k16.f16", "expected the modifier .f32");
  expectRefusal(kernel(), "mma_async", "mma_async.sp",
                "a sparse MMA of 16-bit");
  std::string body = kernelWithAInRegisters();
  expectRefusal(body, "1, 1, 0;", "1, 1, 1;", "a transposed B is not");
  expectRefusal(body, "1, 1, 0;", "1, 1, 0, 0;", "too many operands");
}

TEST_F(WgmmaTest, TakesAFromRegisters) {
  for (std::string type : {"", "f16", "bf16"}) {
    if (!type.empty())
      useHalves(type);
    std::string body = kernelWithAInRegisters();
    expectCorrect(body, [&] { expectProduct(); });
    expectReport(body, "/* issued */", "add.s32 %r141, %r0, 1;",
                 "that no wgmma.wait_group has awaited");
    expectReport(body, "/* fenced */", "add.s32 %r155, %r0, 1;",
                 "accessed after the last wgmma.fence");
  }
}

TEST_F(WgmmaTest, MmasInFlightMayShareTheRegistersOfA) {
  useHalves("bf16");
  std::string body =
      replaced(kernelWithAInRegisters(), "{%r152, %r153, %r154, %r155}",
               "{%r140, %r141, %r142, %r143}");
  for (size_t row = 0; row < 64; ++row)
    std::copy_n(&values[row * kK], 16, &values[row * kK + 48]);
  expectCorrect(body, [&] { expectProduct(); });

  // The registers are busy until the last group that reads them is awaited.
  body = replaced(body, "/* begun */", "wgmma.commit_group.sync.aligned;");
  body = replaced(body, "/* issued */",
                  "wgmma.wait_group.sync.aligned 0; add.s32 %r140, %r0, 1;");
  expectReport(body, "0; add.s32 %r140", "1; add.s32 %r140",
               "that no wgmma.wait_group has awaited");
}

TEST_F(WgmmaTest, NaNReachesOnlyItsRow) {
  in.bytes[kK] = 0xff;
  ASSERT_TRUE(succeeds(run(kernel())));
  EXPECT_EQ(word(4 * 128), 0x7fffffffu);
  EXPECT_FALSE(std::isnan(out.get<float>(0)));
}

TEST_F(WgmmaTest, ReportsAccumulatorsThatAreReadEarly) {
  const char *message = "that no wgmma.wait_group has awaited";
  expectReport(kernel(), "aligned 0;", "aligned 1;", message);
  expectReport(kernel(), "wgmma.commit_group.sync.aligned; /* issued */", "",
               message);
  // A copy is allowed, but using it is not.
  expectReport(replaced(kernel(), "/* issued */", "mov.b32 %r1, %r10; /**/"),
               "/**/", "st.global.b32 [%slot], %r1;", message);
}

TEST_F(WgmmaTest, ReportsMissingFences) {
  expectReport(kernel(), "wgmma.fence.sync.aligned;", "",
               "no wgmma.fence precedes");
  expectReport(kernel(), "wgmma.fence.sync.aligned;",
               "wgmma.fence.sync.aligned; add.f32 %r10, %r0, %r0;",
               "accessed after the last wgmma.fence");
  expectReport(replaced(kernel(), "wgmma.fence",
                        "st.shared.b32 [smem+8192], 0; fence.proxy.async;"
                        "bar.sync 0; wgmma.fence"),
               "fence.proxy.async;", "", "no fence.proxy.async");
}

TEST_F(WgmmaTest, ReportsOperandsThatAreNotReadyOrNotFree) {
  expectReport(kernel(), "@!%p0 bra WAIT;", "", "is still writing it");
  // One thread's wait frees the buffer for the whole group.
  const char *overwrite = "@%first st.shared.b32 [smem+8192], 0; bar.sync 0;";
  std::string body = replaced(kernel(), "/* awaited */", overwrite);
  expectReport(body, "aligned 0;", "aligned 2;",
               "overwrites smem+8192 while the MMA");
  expectReport(kernel(), "/* issued */", "ret;", "exits while an MMA of warp");
}

TEST_F(WgmmaTest, ReportsAGroupThatDoesNotActAsOne) {
  const char *base = "cvt.u64.u32 %d0, %r0;";
  expectReport(kernel(), base, "cvt.u64.u32 %d0, %thread;",
               "the lanes disagree on A's descriptor");
  expectReport(kernel(), base,
               "and.b32 %r1, %thread, 64; add.s32 %r0, %r0, %r1;"
               "cvt.u64.u32 %d0, %r0;",
               "the warps of the group disagree on a descriptor");
  expectReport(kernel(),
               "WAIT:", "setp.ge.u32 %p1, %thread, 96; @%p1 ret; WAIT:",
               "waits for warp 3 to commit");
  config.block = 96;
  EXPECT_TRUE(failsWith(run(kernel()), "needs a whole warp group"));
}

TEST_F(WgmmaTest, ReportsBadDescriptors) {
  expectReport(kernel(), "bfe.u32 %r0, %smem, 4, 14;", "mov.b32 %r0, 0xfa0;",
               "out of bounds");
  expectReport(kernel(), "bfe.u32 %r0, %smem, 4, 14;", "mov.b32 %r0, 0x4040;",
               "reserved bits");
}
