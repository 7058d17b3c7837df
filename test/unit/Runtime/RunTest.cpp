//===- RunTest.cpp - Tests of calls that manage their own memory ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm-c/Embedded.h"

#include "Example.h"
#include "FakeDriver.h"

#include <cstring>
#include <numeric>

using namespace fp8gemm::runtime::test;
using testing::HasSubstr;

static constexpr std::string_view kCubin = "\177ELF and the kernels";

static Fp8gemmBytes bytesOf(std::string_view text) {
  return {text.data(), text.size()};
}

namespace {

/// Calls f(a: [4, 64], d: [4, 8]), whose kernel adds 100 to 32 floats at `d`.
class RunOnGpu : public testing::Test {
protected:
  RunOnGpu() {
    std::iota(d.begin(), d.end(), 0.0F);
    fake.kernel = [this](void **parameters) {
      std::memcpy(static_cast<void *>(&written), parameters[1], sizeof(void *));
      for (int i = 0; i < 32; ++i)
        written[i] += 100;
    };
  }
  ~RunOnGpu() override {
    fp8gemmProgramDestroy(program.loaded);
    EXPECT_EQ(fake.liveObjects, 0);
    fake = {};
  }

  Fp8gemmStatus run() {
    return fp8gemmRunEmbedded(&program, "f", arguments.data(), 2, "here:1:2");
  }
  void placeOnGpu(int ordinal) {
    fake.allocations[reinterpret_cast<char *>(d.data())] = {sizeof(d), ordinal};
  }

  FakeDriver &fake = getFakeDriver() = {};
  std::string ptxDescription = describeExample();
  Fp8gemmEmbeddedProgram program = {
      bytesOf(kImage), bytesOf(ptxDescription), {}, {}, 90, nullptr};
  std::array<char, 100 * 65> a = {};
  std::array<float, 800> d = {};
  std::array<Fp8gemmTensor, 2> arguments = {
      {{a.data(), 2, {4, 64}, {64, 1}}, {d.data(), 2, {4, 8}, {8, 1}}}};
  float *written = nullptr;
};

} // namespace

TEST_F(RunOnGpu, CopiesHostMemoryBothWays) {
  ASSERT_EQ(run(), FP8GEMM_OK);
  EXPECT_NE(written, d.data());
  for (int i = 0; i < 40; ++i)
    EXPECT_EQ(d[i], i < 32 ? i + 100 : i);
  EXPECT_EQ(fake.launch.stream, nullptr);
  EXPECT_TRUE(fake.allocations.empty());
  EXPECT_EQ(getCurrentContext(), nullptr);
}

TEST_F(RunOnGpu, LeavesTheGapsOfAViewAlone) {
  for (int step : {1, 2}) {
    std::iota(d.begin(), d.end(), 0.0F);
    arguments[1] = {d.data(), 2, {4, 8}, {20, step}};
    ASSERT_EQ(run(), FP8GEMM_OK);
    for (int i = 0; i < 100; ++i) {
      bool isElement = i < 80 && i % 20 < 8 * step && i % step == 0;
      EXPECT_EQ(d[i], isElement ? i + 100 : i);
    }
  }
}

TEST_F(RunOnGpu, UsesDeviceMemoryInPlace) {
  placeOnGpu(0);
  ASSERT_EQ(run(), FP8GEMM_OK);
  EXPECT_EQ(written, d.data());
  EXPECT_EQ(d[31], 131);
}

TEST_F(RunOnGpu, RefusesAnotherGpusMemory) {
  placeOnGpu(1);
  testing::internal::CaptureStderr();
  EXPECT_EQ(run(), FP8GEMM_INVALID_ARGUMENT);
  EXPECT_EQ(testing::internal::GetCapturedStderr(),
            "here:1:2: error: argument 1 is on GPU 1, but the program is on "
            "GPU 0\n");
  EXPECT_EQ(fake.launches, 0);
}

TEST_F(RunOnGpu, PassesANumberByValue) {
  ptxDescription = describeExampleWithNumber();
  program.ptxDescription = bytesOf(ptxDescription);
  float number = 2.5F, passed = 0;
  fake.kernel = [&](void **parameters) {
    std::memcpy(&passed, parameters[0], sizeof(passed));
  };
  Fp8gemmTensor all[] = {arguments[0], arguments[1], {&number, 0, {}, {}}};
  ASSERT_EQ(fp8gemmRunEmbedded(&program, "f", all, 3, nullptr), FP8GEMM_OK);
  EXPECT_EQ(passed, 2.5F);

  fake.allocations[reinterpret_cast<char *>(&number)] = {sizeof(number), 0};
  EXPECT_EQ(fp8gemmRunEmbedded(&program, "f", all, 3, nullptr),
            FP8GEMM_INVALID_ARGUMENT);
  EXPECT_THAT(fp8gemmLastError(), HasSubstr("must be in the host's memory"));
  EXPECT_EQ(fake.launches, 1);
}

TEST_F(RunOnGpu, BringsAWorkspace) {
  fake.kernel = nullptr;
  fake.allocations[a.data()] = {sizeof(a), 0};
  arguments = {
      {{a.data(), 2, {100, 64}, {65, 1}}, {d.data(), 2, {100, 8}, {8, 1}}}};
  ASSERT_EQ(run(), FP8GEMM_OK);
  EXPECT_EQ(fake.launches, 2);
  EXPECT_NE(fake.mapAddress, a.data());
}

TEST_F(RunOnGpu, ChecksTheHostsTensors) {
  arguments[0].data = nullptr;
  EXPECT_EQ(run(), FP8GEMM_INVALID_ARGUMENT);
  EXPECT_THAT(fp8gemmLastError(), HasSubstr("f: argument 0 has elements"));
  arguments[0].data = d.data();
  EXPECT_EQ(run(), FP8GEMM_INVALID_ARGUMENT);
  EXPECT_THAT(fp8gemmLastError(), HasSubstr("shares memory"));
  EXPECT_EQ(fp8gemmRunEmbedded(nullptr, "f", nullptr, 0, nullptr),
            FP8GEMM_INVALID_ARGUMENT);
  EXPECT_EQ(fake.launches, 0);
}

TEST_F(RunOnGpu, ReportsEachFailureOfTheDriver) {
  for (const char *function :
       {"cuModuleLoadDataEx", "cuPointerGetAttributes", "cuMemAlloc_v2",
        "cuMemcpyHtoDAsync_v2", "cuLaunchKernelEx", "cuStreamSynchronize",
        "cuMemcpyDtoHAsync_v2"}) {
    fake.failing = function;
    EXPECT_EQ(run(), FP8GEMM_DEVICE_ERROR) << function;
    EXPECT_TRUE(fake.allocations.empty()) << function;
  }
}

TEST_F(RunOnGpu, LoadsTheCubinOnce) {
  std::string description = describeExample(kCubin);
  program.cubin = bytesOf(kCubin);
  program.cubinDescription = bytesOf(description);
  ASSERT_EQ(run(), FP8GEMM_OK);
  EXPECT_EQ(fake.image, kCubin);
  int loaded = fake.loadedFunctions;
  ASSERT_EQ(run(), FP8GEMM_OK);
  EXPECT_EQ(fake.loadedFunctions, loaded);
}
