//===- CudaDeviceTest.cpp - Tests of the GPU on a fake driver -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Runtime/CudaDevice.h"

#include "Example.h"
#include "FakeDriver.h"
#include "fp8gemm/Runtime/CudaStream.h"
#include "fp8gemm/Runtime/Program.h"
#include "fp8gemm/Runtime/Report.h"

#include <algorithm>
#include <cstdlib>
#include <thread>

using namespace fp8gemm::runtime;
using namespace fp8gemm::runtime::test;
using testing::ElementsAre;

static thread_local int numAllocations = 0;

void *operator new(size_t bytes) {
  ++numAllocations;
  if (void *memory = std::malloc(bytes ? bytes : 1))
    return memory;
  throw std::bad_alloc();
}
void operator delete(void *memory) noexcept { std::free(memory); }
void operator delete(void *memory, size_t) noexcept { std::free(memory); }

namespace {

struct Gpu : testing::Test {
  void SetUp() override {
    fake = {};
    ASSERT_TRUE(succeeds(CudaDevice::open(1, device)));
    ASSERT_TRUE(succeeds(load()));
    ASSERT_TRUE(succeeds(CudaStream::create(device, stream)));
  }

  void TearDown() override {
    fake.failing = "";
    device.reset();
    program.reset();
    stream.reset();
    EXPECT_EQ(fake.liveObjects, 0);
    EXPECT_EQ(getCurrentContext(), nullptr);
    EXPECT_EQ(getCaptureMode(), 0);
  }

  Status load(const std::string &description = describeExample()) {
    // The image is not followed by a zero.
    std::string padded = std::string(kImage) + "!";
    Status status = Program::load(device, {padded.data(), kImage.size()},
                                  description, program);
    return status.ok() ? program->getFunction("f", function) : status;
  }

  Status launch(int64_t m, int64_t pitch = 64) const {
    return function->launch(makeArguments(m, pitch).data(), 2,
                            {at(kAddressOfWorkspace), 1 << 20},
                            stream->handle());
  }

  FakeDriver &fake = getFakeDriver();
  std::shared_ptr<CudaDevice> device;
  std::unique_ptr<Program> program;
  std::unique_ptr<CudaStream> stream;
  const Function *function = nullptr;
};

} // namespace

TEST_F(Gpu, DescribesItself) {
  EXPECT_EQ(device->name(), "Fake GPU 1");
  EXPECT_EQ(device->computeCapability(), 90);
  EXPECT_EQ(device->smCount(), 132);
  EXPECT_TRUE(failsWith(CudaDevice::open(2, device), "there is no GPU 2",
                        StatusCode::Unavailable));
}

TEST_F(Gpu, LoadsEveryKernelBeforehand) {
  EXPECT_EQ(fake.image, kImage);
  EXPECT_EQ(fake.loadedFunctions, 3);
  EXPECT_EQ(fake.maxSharedBytes, 200000);
}

TEST_F(Gpu, SaysWhatToInstallForAnImageThatIsTooNew) {
  for (auto [result, cause] :
       {std::pair(222, "CUDA 12.4 driver compiles no PTX of a later CUDA"),
        {200, "CUDA 12.4 driver loads no cubin from a ptxas after 12.x"},
        {209, "CUDA 12.4 driver loads no cubin from a ptxas after 12.x"}}) {
    fake.loadResult = result;
    EXPECT_TRUE(failsWith(load(), cause, StatusCode::DeviceError));
    EXPECT_TRUE(failsWith(load(), "`pip install nvidia-cuda-nvcc-cu12`",
                          StatusCode::DeviceError));
  }
}

TEST_F(Gpu, AnErrorAfterATrapSaysWhatTheKernelFound) {
  auto &report = *static_cast<Report *>(at(device->reportAddress()));
  report = {{3, -7}, "that x[{}] is {}"};
  fake.failing = "cuLaunchKernelEx";
  EXPECT_TRUE(failsWith(launch(5), ", after a kernel found that x[3] is -7",
                        StatusCode::DeviceError));
  report = {};
}

TEST_F(Gpu, SetsNoAttributeThatALaunchDoesNotNeed) {
  ASSERT_TRUE(succeeds(launch(5)));
  EXPECT_THAT(fake.launch.grid, ElementsAre(5, 1, 1));
  EXPECT_EQ(fake.launch.numAttributes, 0U);
  EXPECT_EQ(fake.firstParameter, -5);
}

TEST_F(Gpu, LaunchesADependentCluster) {
  ASSERT_TRUE(succeeds(launch(100, 80)));
  EXPECT_THAT(fake.launch.grid, ElementsAre(132, 1, 1));
  EXPECT_THAT(fake.launch.block, ElementsAre(384, 1, 1));
  EXPECT_EQ(fake.launch.sharedBytes, 200000U);
  EXPECT_EQ(fake.launch.stream, stream->handle());
  ASSERT_EQ(fake.launch.numAttributes, 2U);
  const auto &[cluster, dependent] = fake.attributes;
  EXPECT_EQ(cluster.id, 4);
  EXPECT_THAT(std::vector(cluster.value, cluster.value + 3),
              ElementsAre(2, 1, 1));
  EXPECT_EQ(dependent.id, 6);
  EXPECT_EQ(dependent.value[0], 1U);
  EXPECT_EQ(fake.mapAddress, at(kAddressOfA));
  EXPECT_THAT(fake.mapNumbers, ElementsAre(64, 100, 80, 64, 32, 1, 1));
}

TEST_F(Gpu, TranslatesTensorMapsToTheDriversNumbers) {
  const struct {
    std::string element, swizzle, promotion;
    std::array<int, 5> enums;
  } cases[] = {{"u8", "0", "256", {0, 0, 0, 3, 0}},
               {"i32", "32", "128", {3, 0, 1, 2, 0}},
               {"f16", "64", "64", {6, 0, 2, 1, 0}},
               {"f32", "128", "0", {7, 0, 3, 0, 0}},
               {"bf16", "128", "256", {9, 0, 3, 3, 0}}};
  for (const auto &[element, swizzle, promotion, enums] : cases) {
    std::string description = replaced(describeExample(), "u8", element);
    description = replaced(description, "swizzle_bytes\": 64",
                           "swizzle_bytes\": " + swizzle);
    description = replaced(description, "promotion_bytes\": 256",
                           "promotion_bytes\": " + promotion);
    ASSERT_TRUE(succeeds(load(description)));
    ASSERT_TRUE(succeeds(launch(100)));
    EXPECT_EQ(fake.mapEnums, enums) << element;
  }
}

TEST_F(Gpu, EncodesAMapOnce) {
  for (int64_t m : {100, 101, 100, 101})
    ASSERT_TRUE(succeeds(launch(m)));
  EXPECT_EQ(fake.encodedMaps, 2);
}

TEST_F(Gpu, NeverMistakesOneMapForAnother) {
  std::array<uint64_t, 4> map = {};
  fake.kernel = [&](void **parameters) {
    std::copy_n(static_cast<uint64_t *>(parameters[1]), map.size(),
                map.begin());
  };
  // More maps than there are slots, in pairs that share one.
  for (int round = 0; round < 2; ++round) {
    for (int64_t m = 100; m < 5000; ++m) {
      for (int64_t pitch : {64, 80}) {
        ASSERT_TRUE(succeeds(launch(m, pitch)));
        ASSERT_THAT(map, ElementsAre(kAddressOfA, 64, m, pitch));
      }
    }
  }
}

TEST_F(Gpu, ALaunchAllocatesNothing) {
  int before = numAllocations;
  Status status = launch(100, 65);
  EXPECT_EQ(numAllocations, before);
  EXPECT_TRUE(succeeds(status));
  EXPECT_EQ(fake.launches, 2);
}

TEST_F(Gpu, LaunchesAsAThreadsFirstCall) {
  std::thread([&] {
    EXPECT_TRUE(succeeds(launch(100)));
    EXPECT_EQ(getCurrentContext(), nullptr);
  }).join();
  EXPECT_EQ(fake.launchContext, getPrimaryContext(1));
}

TEST_F(Gpu, RestoresAnotherGpusContext) {
  cuda::ContextScope other(device->driver(), getPrimaryContext(0));
  ASSERT_TRUE(succeeds(launch(100)));
  EXPECT_EQ(fake.launchContext, getPrimaryContext(1));
  EXPECT_EQ(getCurrentContext(), getPrimaryContext(0));
}

TEST_F(Gpu, ReportsWhatTheDriverRefuses) {
  auto reports = [&](const char *failing, const char *words) {
    fake.failing = failing;
    Status status = load();
    return failsWith(status.ok() ? launch(100) : status, words,
                     StatusCode::DeviceError);
  };
  EXPECT_TRUE(
      reports("cuModuleLoadDataEx",
              "invalid argument (CUDA_ERROR_INVALID_VALUE)\nthe JIT's log"));
  EXPECT_TRUE(reports("cuModuleGetFunction", "cannot load the kernel 'small'"));
  EXPECT_TRUE(reports("cuFuncSetAttribute", "1024 bytes of shared memory"));
  EXPECT_TRUE(reports("cuTensorMapEncodeTiled",
                      "sizes [64, 100], byte strides [64], box [64, 32]"));
  EXPECT_TRUE(reports("cuLaunchKernelEx", "cannot launch 132 CTAs"));
}

TEST_F(Gpu, LoadsUnloadsAndLaunchesDuringACapture) {
  EXPECT_TRUE(succeeds(stream->capture([&] {
    Status status = load();
    return status.ok() ? launch(100, 65) : status;
  })));
  EXPECT_EQ(fake.capturedLaunches, 2);
  double microseconds = 0;
  ASSERT_TRUE(succeeds(stream->timeReplay(microseconds)));
  EXPECT_EQ(microseconds, 2e3 * kFakeMillisecondsPerLaunch);
}

TEST_F(Gpu, AFailedCaptureEnds) {
  EXPECT_TRUE(
      failsWith(stream->capture([&] { return launch(-1); }), "negative size"));
  EXPECT_FALSE(fake.capturing);
  double microseconds = 0;
  EXPECT_TRUE(failsWith(stream->timeReplay(microseconds), "no graph"));
}

TEST_F(Gpu, AllocatesAndCopies) {
  void *address = nullptr;
  std::array<int, 3> written = {1, 2, 3}, read = {};
  ASSERT_TRUE(succeeds(stream->allocate(sizeof(written), address)));
  ASSERT_TRUE(
      succeeds(stream->copyToDevice(address, &written, sizeof(written))));
  ASSERT_TRUE(succeeds(stream->copyToHost(&read, address, sizeof(read))));
  EXPECT_EQ(read, written);

  ASSERT_TRUE(succeeds(stream->allocate(0, address)));
  EXPECT_EQ(address, nullptr);
  fake.failing = "cuMemAlloc_v2";
  EXPECT_TRUE(failsWith(stream->allocate(8, address), "cannot allocate 8 bytes",
                        StatusCode::DeviceError));
}
