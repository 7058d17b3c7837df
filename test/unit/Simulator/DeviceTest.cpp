//===- DeviceTest.cpp - Loading, launching and bad input ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "KernelTest.h"

#include <cfenv>
#include <random>
#include <set>
#include <thread>

using namespace fp8gemm::test;

namespace {

class DeviceTest : public KernelTest {
protected:
  Status load(std::string_view text) {
    return createSimulator(options)->load(text, module);
  }

  std::unique_ptr<Module> module;
};

} // namespace

TEST_F(DeviceTest, ReportsItsOptions) {
  options.smCount = 3;
  std::unique_ptr<Device> device = createSimulator(options);
  EXPECT_EQ(device->smCount(), 3);
  EXPECT_EQ(device->computeCapability(), 90);
  EXPECT_THAT(device->name(), testing::HasSubstr("simulator"));
}

TEST_F(DeviceTest, AdmitsOnlyWhatItCanFinish) {
  std::unique_ptr<Device> device = createSimulator(options);
  EXPECT_TRUE(succeeds(device->admit(int64_t{2} * 1024 * 1024 * 1024)));
  EXPECT_TRUE(failsWith(device->admit(int64_t{2} * 16384 * 16384 * 16384),
                        "the simulator's limit is"));
}

TEST_F(DeviceTest, RefusesOtherImages) {
  EXPECT_TRUE(failsWith(load("\177ELF\2\1\1"), "it is a cubin"));
  EXPECT_TRUE(failsWith(load(""), "line 1: expected '.version'"));
  std::string text = moduleText("");
  EXPECT_TRUE(succeeds(load(text + '\0')));
  EXPECT_TRUE(succeeds(load(replaced(text, "sm_90a", "sm_89"))));
  EXPECT_TRUE(failsWith(load(replaced(text, "sm_90a", "sm_100a")),
                        "does not run on the simulated sm_90"));
  EXPECT_TRUE(failsWith(load(replaced(text, "sm_90a", "gfx90a")),
                        "unknown target 'gfx90a'"));
  options.computeCapability = 100;
  EXPECT_TRUE(failsWith(load(text), "sm_90a does not run"));
}

TEST_F(DeviceTest, AKernelThatCannotRunDoesNotSpoilTheOthers) {
  ASSERT_TRUE(succeeds(load(moduleText("") + R"(
    .file 1 "kernel.mlir"
    .global .b8 table[2] = {1, 2};
    .func (.param .b32 result) helper() { ret; }
    .entry odd() { .loc 1 2 3
      frobnicate; })")));
  Module::Kernel kernel = nullptr;
  EXPECT_TRUE(succeeds(module->getKernel("test", 0, kernel)));
  EXPECT_TRUE(failsWith(module->getKernel("odd", 0, kernel),
                        "kernel odd: line 36: frobnicate: unsupported"));
  EXPECT_TRUE(
      failsWith(module->getKernel("none", 0, kernel), "no such kernel"));
}

TEST_F(DeviceTest, SkipsNothingThatItDoesNotKnow) {
  const std::pair<std::string, const char *> cases[] = {
      {"add.cc.s32 %r0, %r0, 1;", "unsupported modifier .cc"},
      {"add.s8 %r0, %r0, 1;", "unsupported type .s8"},
      {"mul.s32 %r0, %r0, 1;", "expected the modifier .lo or .hi or .wide"},
      {"add.s32 %r0, %r0;", "too few operands"},
      {"add.s32 %r0, %r0, 1, 1;", "too many operands"},
      {"add.s32 %r0, %d0, 1;", "'%d0' has 64 bits where 32 are needed"},
      {"add.s32 %r200, %r0, 1;", "'%r200' is not a declared register"},
      {"mov.u32 %tid.x, 1;", "not a declared register"},
      {"mov.u32 %r0, %clock;", "unknown name '%clock'"},
      {"mov.b32 1, %r0;", "a destination must be a register"},
      {"ld.global.v2.b32 %r0, [%in];", "must be a vector of 2"},
      {"ld.global.b32 %r0, %in;", "must be an address"},
      {"ld.global.b32 %r0, [smem];", "in another state space"},
      {"cvt.bf16.f32 %h0, %r0;", "needs a rounding modifier"},
      {"{ L: } bra L;", "unknown label 'L'"},
      {"L: L:", "'L' is declared twice"},
      {"wgmma.mma_async.sync.aligned.m64n12k32.f32.e4m3.e4m3;", "the shape"},
      {"mov.b64 %d0, 0x10000000000000000;", "expected an operand"},
      {".shared .b8 big[2000000000][2000000000];", "take more than"},
      {".local .align 3 .b8 odd[4];", "power of two"},
      {"/* open", "unterminated comment"},
      {"mov.b32 %r0, \x80;", "unexpected byte 0x80"},
      {std::string(100000, '{'), "nested scopes"},
  };
  for (const auto &[body, message] : cases) {
    Status status = run(body);
    EXPECT_TRUE(failsWith(status, message));
    EXPECT_EQ(status.code(), StatusCode::InvalidArgument);
  }
}

TEST_F(DeviceTest, RefusesLaunchesThatTheDriverRefuses) {
  bounds = ".reqntid 32 .explicitcluster .reqnctapercluster 2, 1, 1";
  config.grid = config.cluster = 2;
  ASSERT_TRUE(succeeds(run("")));
  auto expectRefusal = [&](uint32_t &field, uint32_t value,
                           std::string_view message) {
    std::swap(field, value);
    EXPECT_TRUE(failsWith(run(""), message));
    field = value;
  };
  expectRefusal(config.block, 64, "must have 32 threads, not 64");
  expectRefusal(config.block, 1025, "from 1 to 1024 threads");
  expectRefusal(config.cluster, 1, "must have 2 CTAs, not 1");
  expectRefusal(config.cluster, 16, "from 1 to 8 CTAs");
  expectRefusal(config.grid, 3, "the grid must be a multiple");
  expectRefusal(config.grid, 0, "the grid must be a multiple");
  expectRefusal(config.sharedBytes, 227 * 1024 + 1, "a CTA can have 232448");
}

TEST_F(DeviceTest, KeepsItsOwnRoundingMode) {
  std::fesetround(FE_UPWARD);
  Status status =
      run("add.rn.f32 %r0, 1.0, 0f00000001; st.global.b32 [%out], %r0;");
  int after = std::fegetround();
  std::fesetround(FE_TONEAREST);
  ASSERT_TRUE(succeeds(status));
  EXPECT_EQ(out.get<float>(0), 1);
  EXPECT_EQ(after, FE_UPWARD);
}

TEST_F(DeviceTest, ThreadsShareAModule) {
  ASSERT_TRUE(succeeds(load(R"(.version 8.0 .target sm_90 .address_size 64
    .entry count(.param .u64 counter) {
      .reg .b64 address;
      ld.param.b64 address, [counter];
      red.global.add.u32 [address], 1;
    })")));
  auto launch = [&](uint32_t index, uint32_t parameterBytes) {
    Module::Kernel kernel = nullptr;
    EXPECT_TRUE(succeeds(module->getKernel("count", 0, kernel)));
    uint64_t address = out.address() + 4 * index;
    void *parameters[] = {&address};
    return module->launch(kernel, {100 + index, 64, 1, 0, false, parameters,
                                   &parameterBytes, 1, &regions[1], 1});
  };
  std::array<std::thread, 4> threads;
  for (uint32_t i = 0; i < threads.size(); ++i)
    threads[i] = std::thread([&, i] { EXPECT_TRUE(succeeds(launch(i, 8))); });
  for (uint32_t i = 0; i < threads.size(); ++i) {
    threads[i].join();
    EXPECT_EQ(word(i), 64 * (100 + i));
  }
  EXPECT_TRUE(failsWith(launch(0, 4), "has 8 bytes, but 4 were given"));
}

TEST_F(DeviceTest, SurvivesDamagedText) {
  options.stepLimit = 100000;
  config.block = 128;
  config.sharedBytes = 4096;
  const std::string body = R"(
    @%first mbarrier.init.shared.b64 [smem+2048], 1;
    bar.sync 0;
    @%first mbarrier.arrive.expect_tx.shared.b64 _, [smem+2048], 2048;
    @%first cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [smem], [%in], 2048, [smem+2048];
  L: mbarrier.try_wait.parity.shared.b64 %p0, [smem+2048], 0;
    @!%p0 bra L;
    wgmma.fence.sync.aligned;
    wgmma.mma_async.sync.aligned.m64n8k32.f32.e4m3.e4m3 {%r0, %r1, %r2, %r3}, 0x40, 0x40, 0, 1, 1;
    wgmma.commit_group.sync.aligned;
    wgmma.wait_group.sync.aligned 0;
    cvt.rn.bf16x2.f32 %r4, %r0, %r1;
    shfl.sync.bfly.b32 %r4|%p1, %r4, 1, 31, -1;
    stmatrix.sync.aligned.m8n8.x1.shared.b16 [smem+3072], {%r4};
    st.global.b32 [%slot], %r4;)";
  ASSERT_TRUE(succeeds(run(body)));

  std::mt19937 random(1);
  std::set<StatusCode> outcomes;
  for (int trial = 0; trial < 1000; ++trial) {
    std::string damaged = body;
    damaged.replace(random() % body.size(), random() % 4, body,
                    random() % body.size(), random() % 4);
    Status status = run(damaged);
    outcomes.insert(status.code());
    ASSERT_EQ(status.ok(), status.message().empty());
  }
  EXPECT_THAT(outcomes,
              testing::ElementsAre(StatusCode::Ok, StatusCode::InvalidArgument,
                                   StatusCode::DeviceError));
}
