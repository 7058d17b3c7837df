//===- Tcgen05MmaTest.cpp - tcgen05.mma, cp and commit --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "KernelTest.h"
#include "MmaOperand.h"

using namespace fp8gemm::test;
using std::to_string;

namespace {

constexpr int kK = 128;

/// Places in the image of a CTA's shared memory, which `in` holds.
constexpr int kOffsetOfB = 16384, kOffsetOfScalesA = 49152,
              kOffsetOfScalesB = kOffsetOfScalesA + 512,
              kOffsetOfMetadata = kOffsetOfScalesB + 1024,
              kImageBytes = kOffsetOfMetadata + 2048;
/// Columns of tensor memory, after the accumulator's.
constexpr int kColumnOfScalesA = 256, kColumnOfScalesB = 260,
              kColumnOfMetadata = 268;

constexpr const char *kAwaitMmas = "@!%p2 bra DONE;";
constexpr const char *kMeet = "barrier.cluster.arrive; barrier.cluster.wait;";

/// Each CTA loads its image, one thread multiplies 128 bytes of K, and each
/// thread stores its lane of tensor memory.
class Tcgen05MmaTest : public KernelTest {
protected:
  Tcgen05MmaTest() {
    setTarget("sm_100a");
    config.block = 128;
    config.sharedBytes = 64 * 1024;
  }

  bool isInteger() const { return isIntegerType(typeA); }
  int numSteps() const { return isSparse ? 2 : 4; }
  std::string group() const { return ".cta_group::" + to_string(ctas); }

  /// K lies in slabs as wide as the swizzle, or of 16 bytes without one.
  static void layOut(uint8_t *to, const MmaOperand &operand, int first,
                     int rows, int slab) {
    for (int row = 0; row < rows; ++row) {
      for (int k = 0; k < int(operand.bytes[0].size()); ++k) {
        int at = (k / slab * rows + row) * slab + k % slab;
        to[at ^ at / 128 % (slab / 16) * 16] = operand.bytes[first + row][k];
      }
    }
  }

  static void layOutScales(uint8_t *to, const MmaOperand &operand, int first,
                           int rows) {
    for (int row = 0; row < rows; ++row)
      std::copy(operand.scales[first + row].begin(),
                operand.scales[first + row].end(),
                &to[row / 128 * 512 + row % 32 * 16 + row % 128 / 32 * 4]);
  }

  void makeOperands() {
    a = MmaOperand(m, isSparse ? kK / 2 : kK, typeA, 1);
    b = MmaOperand(n, kK, typeB, 2);
    if (isSparse)
      a.makeSparse();
    if (isScaled) {
      // Either scale alone would take a sum out of a float's range.
      a.scale(kK / numSteps(), 252);
      b.scale(kK / numSteps(), 2);
    }
    int rows = m / ctas;
    for (int rank = 0; rank < ctas; ++rank) {
      uint8_t *image = images[rank].bytes.data();
      std::fill_n(image, kImageBytes, 0xff);
      layOut(image, a, rank * rows, rows, slabA);
      layOut(image + kOffsetOfB, b, rank * n / ctas, n / ctas, slabB);
      layOutScales(image + kOffsetOfScalesA, a, rank * rows, rows);
      layOutScales(image + kOffsetOfScalesB, b, 0, n);
      for (int row = 0; isSparse && row < rows; ++row)
        std::memcpy(&image[kOffsetOfMetadata + 16 * row],
                    a.metadata[rank * rows + row].data(), 16);
    }
  }

  static std::string describe(const char *reg, int offset, int rows, int k,
                              int slab) {
    uint64_t start = offset + k / slab * rows * slab + k % slab;
    uint64_t mode = slab == 128 ? 2 : slab == 64 ? 4 : slab == 32 ? 6 : 0;
    return std::string("add.s64 ") + reg + ", %d0, " +
           to_string(start / 16 | uint64_t(rows) << 16 |
                     uint64_t(8 * slab / 16) << 32 | mode << 61) +
           ";\n";
  }

  std::string copy(const char *shape, int column, int offset) const {
    return describe("%d1", offset, 0, 0, 16) + "@%p1 tcgen05.cp" + group() +
           shape + " [%r0+" + to_string(column) + "], %d1;\n";
  }

  std::string copies() const {
    const char *broadcast = ".32x128b.warpx4";
    std::string text;
    if (isScaled)
      text = copy(broadcast, kColumnOfScalesA, kOffsetOfScalesA) +
             copy(broadcast, kColumnOfScalesB, kOffsetOfScalesB) +
             copy(broadcast, kColumnOfScalesB + 4, kOffsetOfScalesB + 512);
    if (isSparse)
      text += copy(".128x128b", kColumnOfMetadata, kOffsetOfMetadata);
    return text;
  }

  uint32_t instructionDescriptor(int step) const {
    auto code = [](const std::string &t) {
      return t == "e5m2" || t == "bf16" || t == "s8";
    };
    uint32_t bits = isSparse << 2 | code(typeA) << 7 | code(typeB) << 10 |
                    n / 8 << 17 | m / 16 << 24;
    if (isScaled)
      bits |= step << 4 | 1 << 23 | step << 29;
    else
      bits |= (isInteger() ? 2 : 1) << 4;
    return bits ^ flippedBits;
  }

  std::string mma(int step) const {
    auto at = [](int column) { return "[%r0+" + to_string(column) + "], "; };
    const char *kind = isInteger()         ? ".kind::i8"
                       : isHalfType(typeA) ? ".kind::f16"
                                           : ".kind::f8f6f4";
    return describe("%d1", 0, m / ctas, 32 * step, slabA) +
           describe("%d2", kOffsetOfB, n / ctas, kK / numSteps() * step,
                    slabB) +
           "mov.b32 %r2, " + to_string(instructionDescriptor(step)) +
           ";\n@%p1 tcgen05.mma" + (isSparse ? ".sp" : "") + group() +
           (isScaled ? ".kind::mxf8f6f4.block_scale.block32" : kind) +
           " [%r0], %d1, %d2, " +
           (isSparse ? at(kColumnOfMetadata + 2 * step) : "") + "%r2, " +
           (isScaled ? at(kColumnOfScalesA) + at(kColumnOfScalesB) : "") +
           (step == 0 ? "0; /* begun */\n" : "1;\n");
  }

  std::string commit() const {
    return "@%p1 tcgen05.commit" + group() +
           ".mbarrier::arrive::one.shared::cluster" +
           (ctas == 2 ? ".multicast::cluster.b64 [smem+60008], %h0;"
                      : ".b64 [smem+60008];");
  }

  /// The leader's mbarrier counts the bytes of both CTAs.
  std::string load() const {
    return "@%p1 mbarrier.arrive.expect_tx.shared.b64 _, [smem+60000], " +
           to_string(ctas * kImageBytes) + R"(;
      mapa.shared::cluster.u32 %r3, %smem, 0;
      mul.lo.u32 %r4, %rank, 256;
      @%first cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes)" +
           group() + R"( [smem], [%map0, {0, %r4}], [%r3+60000];
      @!%p1 bra LOADED;
    LOADING:
      mbarrier.try_wait.parity.shared.b64 %p2, [smem+60000], 0;
      @!%p2 bra LOADING;
    LOADED:
      tcgen05.fence::after_thread_sync;
    )";
  }

  /// With 64 rows in a lone CTA, only half of the lanes hold any.
  std::string store() const {
    return R"(
      and.b32 %r1, %thread, 96;
      mad.lo.u32 %r1, %r1, 0x10000, %r0;
      mad.lo.u32 %r2, %rank, 128, %thread;
      mad.wide.u32 %d3, %r2, 1024, %out;
      add.u32 %r2, %r1, )" +
           to_string(m == 128 && ctas == 2 ? n / 2 : n) + R"(;
    NEXT:
      tcgen05.ld.sync.aligned.)" +
           (m == 64 ? "16x32bx2.x1.b32 {%r3}, [%r1], 0;"
                    : "32x32b.x1.b32 {%r3}, [%r1];") +
           R"(
      tcgen05.wait::ld.sync.aligned;
      st.global.b32 [%d3], %r3;
      add.u64 %d3, %d3, 4;
      add.u32 %r1, %r1, 1;
      setp.lt.u32 %p2, %r1, %r2;
      @%p2 bra NEXT;
      tcgen05.fence::before_thread_sync;
    )";
  }

  std::string kernel() {
    makeOperands();
    config.grid = config.cluster = ctas;
    auto address = reinterpret_cast<uintptr_t>(results.data());
    regions = {{images[0].address(), 1, 1, {2 * Buffer::kBytes}, {1}, false},
               {address, 1, 1, {sizeof(uint32_t) * kMaxResults}, {1}, true}};
    maps[0] = {
        TensorMapElement::U8,     2, images[0].address(), {256, 512}, {256},
        {256, kImageBytes / 256}, 0};

    std::string text = "mov.b64 %out, " + to_string(address) + R"(;
      mov.b16 %h0, 3;
      setp.lt.u32 %p0, %thread, 32;
      or.b32 %r0, %rank, %thread;
      setp.eq.u32 %p1, %r0, 0;
      @%first mbarrier.init.shared.b64 [smem+60000], 1;
      @%first mbarrier.init.shared.b64 [smem+60008], 1;
      @%p0 tcgen05.alloc)" +
                       group() +
                       ".sync.aligned.shared::cta.b32 [smem+60016], 512;" +
                       kMeet + R"(
      ld.shared.b32 %r0, [smem+60016];
      bfe.u32 %r1, %smem, 4, 14;
      mov.b64 %d0, {%r1, 0x4000};
    )" + load() + copies();
    for (int step = 0; step < numSteps(); ++step)
      text += mma(step);
    return text + commit() + R"( /* issued */
    DONE:
      mbarrier.try_wait.parity.shared.b64 %p2, [smem+60008], 0;
    )" + kAwaitMmas +
           "tcgen05.fence::after_thread_sync; /* awaited */" + store() + kMeet +
           "@%p0 tcgen05.dealloc" + group() + ".sync.aligned.b32 %r0, 512;";
  }

  double resultAt(int row, int column) const {
    int index = 256 * row + column;
    if (m == 64)
      index = 256 * (row / 16 * 32 + row % 16) + column;
    if (m == 128 && ctas == 2)
      index = 256 * (row / 64 * 128 + column / (n / 2) * 64 + row % 64) +
              column % (n / 2);
    if (isInteger())
      return static_cast<int32_t>(results.at(index));
    float value = 0;
    std::memcpy(&value, &results.at(index), sizeof value);
    return value;
  }

  void expectProduct(int sign = 1) {
    SCOPED_TRACE(mma(0));
    std::fill(results.begin(), results.end(), 0xffffffff);
    ++options.seed;
    ASSERT_TRUE(succeeds(run(kernel())));
    for (int row = 0; row < m; ++row)
      for (int column = 0; column < n; ++column)
        ASSERT_EQ(resultAt(row, column), sign * a.dot(row, b, column))
            << "row " << row << ", column " << column;
  }

  void usePair() {
    ctas = 2;
    m = 256;
  }

  static constexpr size_t kMaxResults = size_t{256} * 256;

  int m = 128, n = 32, ctas = 1, slabA = 128, slabB = 128;
  std::string typeA = "e4m3", typeB = "e5m2";
  bool isSparse = false, isScaled = false;
  uint32_t flippedBits = 0;
  MmaOperand a{0, 0, "", 0}, b = a;
  std::array<Buffer, 2> images;
  std::vector<uint32_t> results = std::vector<uint32_t>(kMaxResults);
};

} // namespace

TEST_F(Tcgen05MmaTest, EveryShape) {
  for (ctas = 1; ctas <= 2; ++ctas)
    for (m = 64 * ctas; m <= 128 * ctas; m *= 2)
      for (n = 8 * ctas; n <= 256; n += 8 * ctas)
        expectProduct();
}

TEST_F(Tcgen05MmaTest, EverySwizzle) {
  for (slabA = 16; slabA <= 128; slabA *= 2)
    for (slabB = 16; slabB <= 128; slabB *= 2)
      expectProduct();
}

TEST_F(Tcgen05MmaTest, EveryKindDenseAndSparse) {
  using Pair = std::array<const char *, 2>;
  slabA = 64;
  n = 224;
  for (int form = 0; form < 8; ++form) {
    isSparse = form & 1;
    isScaled = form & 2;
    ctas = form & 4 ? 2 : 1;
    m = 128 * ctas;
    for (Pair types : {Pair{"e4m3", "e5m2"}, Pair{"e5m2", "e4m3"},
                       Pair{"s8", "u8"}, Pair{"u8", "s8"}}) {
      typeA = types[0];
      typeB = types[1];
      if (!isScaled || !isInteger())
        expectProduct();
    }
  }
}

TEST_F(Tcgen05MmaTest, MultipliesHalves) {
  for (const char *type : {"f16", "bf16"}) {
    typeA = typeB = type;
    for (ctas = 1; ctas <= 2; ++ctas) {
      for (m = 64 * ctas; m <= 128 * ctas; m *= 2) {
        for (int slab : {16, 32, 64, 128}) {
          slabA = slab;
          slabB = 2048 / slab;
          n = slab == 16 ? 8 * ctas : 2 * slab;
          expectProduct();
        }
      }
    }
  }
}

TEST_F(Tcgen05MmaTest, RefusesOtherFormsOfHalves) {
  typeA = "f16";
  typeB = "bf16";
  EXPECT_TRUE(failsWith(run(kernel()), "another of the same type"));
  typeB = "f16";
  flippedBits = 1 << 4;
  EXPECT_TRUE(failsWith(run(kernel()), "must name an f32 accumulator"));
  flippedBits = 1 << 16;
  EXPECT_TRUE(failsWith(run(kernel()), "unsupported bits"));
  flippedBits = 0;
  isSparse = true;
  EXPECT_TRUE(failsWith(run(kernel()), "a sparse MMA of 16-bit operands"));
}

TEST_F(Tcgen05MmaTest, HalfAnAccumulatorMayTakeTheUpperLanes) {
  m = 64;
  std::string body = replaced(kernel(), "[%r1], 0;", "[%r1+0x100000], 0;");
  EXPECT_TRUE(failsWith(run(body), "which nothing has written"));
  ASSERT_TRUE(
      succeeds(run(replaced(body, "[%r0], %d1", "[%r0+0x100000], %d1"))));
  for (int row = 0; row < m; ++row)
    ASSERT_EQ(resultAt(row, 5), a.dot(row, b, 5)) << "row " << row;
}

TEST_F(Tcgen05MmaTest, NegatesAnOperand) {
  for (const char *type : {"e4m3", "bf16"}) {
    typeA = typeB = type;
    for (int bit : {13, 14}) {
      flippedBits = 1 << bit;
      expectProduct(-1);
    }
  }
}

TEST_F(Tcgen05MmaTest, IntegersWrapUnlessTheySaturate) {
  typeA = typeB = "u8";
  auto fromLargest = [&] {
    return replaced(kernel(), "/* begun */", commit() + R"(
    FIRST:
      mbarrier.try_wait.parity.shared.b64 %p2, [smem+60008], 0;
      @!%p2 bra FIRST;
      mov.b32 %r3, 0x7fffffff;
      @%p0 tcgen05.st.sync.aligned.32x32b.x1.b32 [%r0], {%r3};
      tcgen05.wait::st.sync.aligned;
      bar.sync 0;)");
  };
  auto firstResult = [&] {
    EXPECT_TRUE(succeeds(run(replaced(fromLargest(), "0;\n    @!%p2 bra DONE",
                                      "1;\n    @!%p2 bra DONE"))));
    return resultAt(0, 0);
  };
  EXPECT_LT(firstResult(), 0);
  flippedBits = 1 << 3;
  EXPECT_EQ(firstResult(), INT32_MAX);
}

TEST_F(Tcgen05MmaTest, SomeFormsNeedTheirChip) {
  isScaled = true;
  std::string byVector = replaced(kernel(), ".block32", ".scale_vec::1X");
  EXPECT_TRUE(succeeds(run(byVector)));
  setTarget("sm_103a");
  expectProduct();
  EXPECT_TRUE(failsWith(run(byVector), "needs .target sm_100a"));
  isScaled = false;
  typeA = typeB = "s8";
  EXPECT_TRUE(failsWith(run(kernel()), "needs .target sm_100a or sm_110a"));
}

TEST_F(Tcgen05MmaTest, ReportsBadInstructionDescriptors) {
  auto expectRefusal = [&](std::initializer_list<int> bits, const char *why) {
    for (int bit : bits) {
      flippedBits = 1u << bit;
      EXPECT_TRUE(failsWith(run(kernel()), why)) << "bit " << bit;
    }
  };
  expectRefusal({0, 1, 3, 6, 15, 16, 23, 29, 30, 31}, "unsupported bits");
  expectRefusal({2}, "disagrees with the opcode on sparsity");
  expectRefusal({4, 5}, "must name an f32 accumulator");
  expectRefusal({8, 9, 11, 12}, "unsupported element type");
  expectRefusal({19, 22}, "invalid N");
  expectRefusal({24, 25, 26, 27, 28}, "unsupported M");
  isScaled = true;
  expectRefusal({0, 1, 3, 6, 15, 16, 24, 25, 26, 31}, "unsupported bits");
  expectRefusal({23}, "must name UE8M0 scales");
  isScaled = false;
  typeA = typeB = "s8";
  expectRefusal({13, 14}, "unsupported bits");
  expectRefusal({17}, "invalid N 40");
}

TEST_F(Tcgen05MmaTest, ReportsBadMatrixDescriptors) {
  const char *high = "{%r1, 0x4000}";
  expectReport(kernel(), high, "{%r1, 0}", "lacks bit 46");
  for (const char *wrong : {"{%r1, 0xc000}", "{%r1, 0x24000}",
                            "{%r1, 0x104000}", "{%r1, 0x20004000}"})
    expectReport(kernel(), high, wrong, "reserved or unsupported bits");
  expectReport(kernel(), "mov.b64 %d0", "add.u32 %r1, %r1, 8; mov.b64 %d0",
               "not within the first row of its swizzle pattern");
}

TEST_F(Tcgen05MmaTest, ReportsBadScalesAndMetadata) {
  isScaled = isSparse = true;
  slabA = 64;
  expectReport(kernel(), ".32x128b.warpx4", ".128x128b", "the same scales");
  expectReport(kernel(), "[%r0+256], %d1", "[%r0+300], %d1",
               "column 256 of tensor memory, which nothing has written");
  expectReport(kernel(), "[%r0+270]", "[%r0+269]", "a multiple of 2 columns");
  expectReport(kernel(), "[%r0+270]", "[%r0+256]", "must increase");
}

TEST_F(Tcgen05MmaTest, ReportsBadAccumulators) {
  expectReport(kernel(), "0; /* begun */", "1;", "which nothing has written");
  expectReport(kernel(), "[%r0], %d1", "[%r0+0x100000], %d1", "at lane 16");
  expectReport(kernel(), "[%r0], %d1", "[%r0+496], %d1", "not allocated");
  expectReport(kernel(), "/* begun */", replaced(mma(0), "[%r0]", "[%r0+8]"),
               "while the tcgen05.mma of line");
  isScaled = true;
  expectReport(kernel(), "[%r0], %d1", "[%r0+240], %d1",
               "while the tcgen05.cp of line");
}

TEST_F(Tcgen05MmaTest, ReportsAccessesBeforeTheWorkIsDone) {
  isScaled = true;
  expectReport(kernel(), kAwaitMmas, "bar.sync 0;", "is still writing it");
  expectReport(kernel(), "@!%p2 bra LOADING;", "", "the asynchronous copy");
  // A commit covers only the work of its own thread.
  expectReport(kernel(), "@%p1 tcgen05.commit",
               "bar.sync 0; setp.eq.u32 %p1, %thread, 1; @%p1 tcgen05.commit",
               "is still writing it");
  for (int offset : {0, kOffsetOfB, kOffsetOfScalesA}) {
    std::string overwrite =
        "@%first st.shared.b32 [smem+" + to_string(offset) + "], 0;";
    expectReport(replaced(kernel(), "/* awaited */", overwrite), "/* issued */",
                 overwrite, "is still reading it");
  }
  std::string rescale =
      "@%p0 tcgen05.st.sync.aligned.32x32b.x1.b32 [%r0+256], {%r0};"
      "tcgen05.wait::st.sync.aligned;";
  expectReport(replaced(kernel(), "/* awaited */", rescale), "/* issued */",
               "bar.sync 0;" + rescale, "overwrites lane 0, column 256");
}

TEST_F(Tcgen05MmaTest, OneThreadsCopiesAndMmasArePipelined) {
  isScaled = true;
  expectReport(replaced(kernel(), "/* begun */", "/**/" + copies()), "/**/",
               "bar.sync 0; setp.eq.u32 %p1, %thread, 32;",
               "overwrites lane 0, column 256");
}

TEST_F(Tcgen05MmaTest, ReportsAPairThatPartsEarly) {
  usePair();
  std::string leave = "setp.eq.u32 %p3, %rank, 1; @%p3 bra LEAVE;";
  std::string body =
      replaced(kernel(), "@%p0 tcgen05.dealloc", "LEAVE: @%p0 tcgen05.dealloc");
  expectReport(body, "/* issued */", "bar.sync 0;" + leave, "of tensor memory");
  expectReport(body, "LOADED:", "LOADED: setp.eq.u32 %p3, %rank, 1; @%p3 ret;",
               "exits with 512 columns");
  // The leader's last commit reaches a CTA that has not waited for it.
  expectReport(body, "/* awaited */", commit(), "which has exited");
  expectReport(body, "mov.b16 %h0, 3;", "mov.b16 %h0, 1;", "deadlock");
  expectReport(body, "bytes.cta_group::2", "bytes",
               "the mbarrier must be in the destination's CTA");
}
