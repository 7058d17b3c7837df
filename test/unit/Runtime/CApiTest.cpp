//===- CApiTest.cpp - Tests of the runtime's C API ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm-c/Runtime.h"

#include "Example.h"
#include "FakeDriver.h"

#include <thread>

using namespace fp8gemm::runtime::test;
using testing::HasSubstr;

static Fp8gemmBytes bytesOf(std::string_view text) {
  return {text.data(), text.size()};
}

TEST(CApi, AProgramOutlivesItsDevice) {
  FakeDriver &fake = getFakeDriver() = {};
  Fp8gemmDevice *device = nullptr;
  ASSERT_EQ(fp8gemmDeviceOpenGpu(0, &device), FP8GEMM_OK) << fp8gemmLastError();
  EXPECT_EQ(fp8gemmDeviceComputeCapability(device), 90);
  EXPECT_EQ(fp8gemmDeviceSmCount(device), 132);
  Fp8gemmProgram *program = nullptr;
  ASSERT_EQ(fp8gemmProgramLoad(device, bytesOf(kImage),
                               bytesOf(describeExample()), &program),
            FP8GEMM_OK);
  fp8gemmDeviceDestroy(device);

  const Fp8gemmFunction *function = nullptr;
  ASSERT_EQ(fp8gemmProgramFunction(program, "f", &function), FP8GEMM_OK);
  std::array<Fp8gemmTensor, 2> arguments = makeArguments(100, 65);
  size_t bytes = 0;
  ASSERT_EQ(fp8gemmWorkspaceBytes(function, arguments.data(), 2, &bytes),
            FP8GEMM_OK);
  EXPECT_EQ(bytes, 6400U);
  EXPECT_EQ(fp8gemmLaunch(function, arguments.data(), 2,
                          at(kAddressOfWorkspace), bytes, at(77)),
            FP8GEMM_OK);
  EXPECT_EQ(fake.launches, 2);
  EXPECT_EQ(fake.launch.stream, at(77));

  arguments = makeArguments(int64_t(1) << 41);
  EXPECT_EQ(fp8gemmLaunch(function, arguments.data(), 2, nullptr, 0, nullptr),
            FP8GEMM_NO_VARIANT);
  EXPECT_EQ(fp8gemmProgramFunction(program, "g", &function),
            FP8GEMM_INVALID_ARGUMENT);
  EXPECT_EQ(function, nullptr);
  fp8gemmProgramDestroy(program);
  EXPECT_EQ(fake.liveObjects, 0);
}

TEST(CApi, OpensASimulator) {
  Fp8gemmDevice *device = nullptr;
  EXPECT_EQ(fp8gemmDeviceOpenSimulator(90, 0, 0, &device),
            FP8GEMM_INVALID_ARGUMENT);
  EXPECT_THAT(fp8gemmLastError(), HasSubstr("SM count"));
  EXPECT_EQ(fp8gemmDeviceOpenSimulator(9, 4, 0, &device),
            FP8GEMM_INVALID_ARGUMENT);
  ASSERT_EQ(fp8gemmDeviceOpenSimulator(90, 4, 0, &device), FP8GEMM_OK);
  EXPECT_EQ(fp8gemmDeviceComputeCapability(device), 90);
  EXPECT_EQ(fp8gemmDeviceSmCount(device), 4);
  fp8gemmDeviceDestroy(device);
}

TEST(CApi, RefusesNullPointers) {
  Fp8gemmProgram *program = nullptr;
  const Fp8gemmFunction *function = nullptr;
  size_t bytes = 0;
  for (Fp8gemmStatus status :
       {fp8gemmDeviceOpenGpu(0, nullptr),
        fp8gemmDeviceOpenSimulator(90, 4, 0, nullptr),
        fp8gemmProgramLoad(nullptr, {}, {}, &program),
        fp8gemmProgramFunction(nullptr, "f", &function),
        fp8gemmWorkspaceBytes(nullptr, nullptr, 0, &bytes),
        fp8gemmLaunch(nullptr, nullptr, 0, nullptr, 0, nullptr)})
    EXPECT_EQ(status, FP8GEMM_INVALID_ARGUMENT);
  EXPECT_STREQ(fp8gemmLastError(), "'function' must not be null");
  EXPECT_EQ(fp8gemmDeviceSmCount(nullptr), 0);
  fp8gemmDeviceDestroy(nullptr);
  fp8gemmProgramDestroy(nullptr);
}

TEST(CApi, EachThreadHasItsOwnLastError) {
  Fp8gemmDevice *device = nullptr;
  EXPECT_EQ(fp8gemmDeviceOpenGpu(7, &device), FP8GEMM_UNAVAILABLE);
  std::thread([] {
    EXPECT_STREQ(fp8gemmLastError(), "");
    EXPECT_EQ(fp8gemmDeviceOpenGpu(0, nullptr), FP8GEMM_INVALID_ARGUMENT);
  }).join();
  EXPECT_THAT(fp8gemmLastError(), HasSubstr("there is no GPU 7"));
}

namespace {
struct SmLimit : testing::Test {
  void SetUp() override {
    fake = {};
    ASSERT_EQ(fp8gemmDeviceOpenGpu(0, &device), FP8GEMM_OK);
  }
  void TearDown() override {
    fp8gemmProgramDestroy(program);
    fp8gemmDeviceDestroy(device);
  }

  Fp8gemmStatus launch(int32_t limit, int64_t m,
                       const std::string &description = describeExample()) {
    fp8gemmProgramDestroy(program);
    const Fp8gemmFunction *function = nullptr;
    if (Fp8gemmStatus status = fp8gemmProgramLoadWithSmLimit(
            device, bytesOf(kImage), bytesOf(description), limit, &program))
      return status;
    EXPECT_EQ(fp8gemmProgramFunction(program, "f", &function), FP8GEMM_OK);
    return fp8gemmLaunch(function, makeArguments(m).data(), 2, nullptr, 0,
                         nullptr);
  }

  FakeDriver &fake = getFakeDriver();
  Fp8gemmDevice *device = nullptr;
  Fp8gemmProgram *program = nullptr;
};
} // namespace

TEST_F(SmLimit, SizesAPersistentGridAndStartsNoKernelEarly) {
  ASSERT_EQ(launch(8, 100), FP8GEMM_OK) << fp8gemmLastError();
  EXPECT_EQ(fake.launch.grid[0], 8U);
  EXPECT_EQ(fake.launch.numAttributes, 1U); // The cluster alone.
}

TEST_F(SmLimit, ChangesNothingFromTheDevicesCountOn) {
  for (int32_t limit : {132, 1000}) {
    ASSERT_EQ(launch(limit, 100), FP8GEMM_OK) << fp8gemmLastError();
    EXPECT_EQ(fake.launch.grid[0], 132U);
    EXPECT_EQ(fake.launch.numAttributes, 2U);
  }
}

TEST_F(SmLimit, LeavesOtherGridsAlone) {
  ASSERT_EQ(launch(8, 16), FP8GEMM_OK) << fp8gemmLastError();
  EXPECT_EQ(fake.launch.grid[0], 16U);
}

TEST_F(SmLimit, RefusesAScheduleThatNeedsMore) {
  // Two CTAs on each SM, and then a cluster for each row.
  for (const char *grid : {"mul(sm_count, 2)", "mul(arg0.size0, 2)"}) {
    EXPECT_EQ(launch(8, 100,
                     replaced(describeExample(),
                              "min(mul(arg0.size0, 2), sm_count)", grid)),
              FP8GEMM_INVALID_ARGUMENT);
    EXPECT_THAT(fp8gemmLastError(),
                HasSubstr("more CTAs than the SM limit of 8"));
  }
  EXPECT_EQ(fake.launches, 0);
}

TEST_F(SmLimit, MustBePositive) {
  EXPECT_EQ(launch(0, 100), FP8GEMM_INVALID_ARGUMENT);
  EXPECT_THAT(fp8gemmLastError(), HasSubstr("must be positive"));
}
