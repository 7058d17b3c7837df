//===- LauncherTest.cpp - Tests of loading and launching ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Runtime/Program.h"

#include "Example.h"
#include "fp8gemm/Runtime/BoundFunction.h"

#include <cstring>
#include <mutex>
#include <thread>

using namespace fp8gemm::runtime;
using namespace fp8gemm::runtime::test;
using testing::ElementsAre;

namespace {

struct RecordedLaunch {
  std::string symbol;
  LaunchConfig config;
  std::vector<int64_t> scalars;
  std::vector<TensorMapSpec> maps;
  std::vector<MemoryRegion> regions;
};

/// Records launches. Its tensor maps hold the bytes of their specs.
struct RecordingDevice : Device {
  struct RecordingModule : Module {
    explicit RecordingModule(RecordingDevice &device) : device(device) {}

    Status addConstant(std::string_view, void *&address) override {
      address = this;
      return {};
    }

    Status getKernel(const std::string &symbol, uint32_t,
                     Kernel &kernel) override {
      kernel =
          symbols.emplace_back(std::make_unique<std::string>(symbol)).get();
      return {};
    }

    Status launch(Kernel kernel, const LaunchConfig &config) override {
      RecordedLaunch launch{
          *static_cast<std::string *>(kernel),
          config,
          {},
          {},
          {config.regions, config.regions + config.numRegions}};
      for (size_t i = 0; i < config.numParameters; ++i) {
        const void *value = config.parameters[i];
        if (config.parameterBytes[i] == sizeof(TensorMap))
          std::memcpy(&launch.maps.emplace_back(), value,
                      sizeof(TensorMapSpec));
        else if (config.parameterBytes[i] == sizeof(int32_t))
          launch.scalars.push_back(read<int32_t>(value));
        else
          launch.scalars.push_back(read<int64_t>(value));
      }
      std::scoped_lock lock(device.mutex);
      device.launches.push_back(launch);
      return {};
    }

    template <typename T>
    static T read(const void *bytes) {
      T value;
      std::memcpy(&value, bytes, sizeof(T));
      return value;
    }

    RecordingDevice &device;
    std::vector<std::unique_ptr<std::string>> symbols;
  };

  std::string name() const override { return "the recorder"; }
  int computeCapability() const override { return capability; }
  int smCount() const override { return numSms; }
  uint64_t reportAddress() const override { return 0x7000; }

  Status load(std::string_view, std::unique_ptr<Module> &module) override {
    module = std::make_unique<RecordingModule>(*this);
    return {};
  }

  Status encodeTensorMap(const TensorMapSpec &spec, TensorMap &map) override {
    static_assert(sizeof(spec) <= sizeof(map));
    std::memcpy(map.bytes.data(), &spec, sizeof(spec));
    return refusesMaps ? Status(StatusCode::DeviceError, "bad map") : Status();
  }

  Status admit(int64_t operations) const override {
    return operations > maxOperations
               ? Status(StatusCode::InvalidArgument, "too slow")
               : Status();
  }

  int capability = 90;
  int numSms = 132;
  int64_t maxOperations = INT64_MAX;
  bool refusesMaps = false;
  std::mutex mutex;
  std::vector<RecordedLaunch> launches;
};

struct Launcher : testing::Test {
  void SetUp() override { ASSERT_TRUE(succeeds(load(describeExample()))); }

  Status load(const std::string &description, std::string_view image = kImage) {
    Status status = Program::load(device, image, description, program);
    return status.ok() ? program->getFunction("f", function) : status;
  }

  Status launch(const std::array<Tensor, 2> &arguments,
                Workspace workspace = {}) const {
    return function->launch(arguments.data(), arguments.size(), workspace,
                            at(77));
  }

  /// Also checks that the refused call launched nothing.
  testing::AssertionResult
  refuses(const std::array<Tensor, 2> &arguments, std::string_view words,
          Workspace workspace = {},
          StatusCode code = StatusCode::InvalidArgument) const {
    Status status = launch(arguments, workspace);
    EXPECT_TRUE(launches.empty());
    return failsWith(status, words, code);
  }

  std::shared_ptr<RecordingDevice> device = std::make_shared<RecordingDevice>();
  std::vector<RecordedLaunch> &launches = device->launches;
  std::unique_ptr<Program> program;
  const Function *function = nullptr;
  Workspace roomy = {at(kAddressOfWorkspace), size_t(1) << 43};
};

} // namespace

TEST_F(Launcher, RefusesAnotherImage) {
  EXPECT_TRUE(failsWith(load(describeExample(), "other"),
                        "does not belong to this image"));
}

TEST_F(Launcher, KnowsWhichChipsRunATarget) {
  constexpr std::string_view kCubin = "\177ELF";
  const struct {
    std::string target;
    std::string_view image;
    int capability;
    bool runs;
  } cases[] = {{"90a", kImage, 100, false},  {"90a", kCubin, 89, false},
               {"100a", kCubin, 103, false}, {"100f", kCubin, 103, true},
               {"100f", kImage, 120, false}, {"89", kImage, 90, true},
               {"89", kCubin, 90, false},    {"89", kImage, 86, false}};
  for (const auto &[target, image, capability, runs] : cases) {
    device->capability = capability;
    Status status =
        load(replaced(replaced(describeExample(image), "90a", target), ": 90,",
                      ": " + std::to_string(std::stoi(target)) + ","),
             image);
    EXPECT_TRUE(runs ? succeeds(status)
                     : failsWith(status, "cannot run on the recorder"))
        << target << " on " << capability;
  }
}

TEST_F(Launcher, ListsTheFunctionsWhenOneIsNotFound) {
  EXPECT_TRUE(failsWith(program->getFunction("g", function),
                        "no function 'g'; it has 'f'"));
}

TEST_F(Launcher, RunsTheFirstVariantThatApplies) {
  ASSERT_TRUE(succeeds(launch(makeArguments(16))));
  ASSERT_EQ(launches.size(), 1U);
  EXPECT_EQ(launches[0].symbol, "small");
  EXPECT_EQ(launches[0].config.grid, 16U);
  EXPECT_FALSE(launches[0].config.dependent);
  EXPECT_THAT(launches[0].scalars, ElementsAre(-16, kAddressOfD));
}

TEST_F(Launcher, PassesAllOfALaunch) {
  ASSERT_TRUE(succeeds(launch(makeArguments(100, 80))));
  ASSERT_EQ(launches.size(), 1U);
  const auto &[symbol, config, scalars, maps, regions] = launches[0];
  EXPECT_EQ(symbol, "large");
  EXPECT_EQ(config.grid, 132U);
  EXPECT_EQ(config.block, 384U);
  EXPECT_EQ(config.cluster, 2U);
  EXPECT_EQ(config.sharedBytes, 200000U);
  EXPECT_TRUE(config.dependent);
  EXPECT_EQ(config.stream, at(77));
  EXPECT_THAT(scalars, ElementsAre(100));

  ASSERT_EQ(maps.size(), 1U);
  EXPECT_EQ(maps[0].rank, 2);
  EXPECT_EQ(maps[0].address, kAddressOfA);
  EXPECT_THAT(maps[0].sizes, ElementsAre(64, 100, 0, 0, 0));
  EXPECT_THAT(maps[0].byteStrides, ElementsAre(80, 0, 0, 0));
  EXPECT_THAT(maps[0].box, ElementsAre(64, 32, 0, 0, 0));
  EXPECT_EQ(maps[0].swizzleBytes, 64);
  EXPECT_EQ(maps[0].l2PromotionBytes, 256);

  ASSERT_EQ(regions.size(), 2U);
  EXPECT_THAT(regions[0].strides, ElementsAre(80, 1, 0, 0, 0));
  EXPECT_FALSE(regions[0].writable);
  EXPECT_EQ(regions[1].address, kAddressOfD);
  EXPECT_EQ(regions[1].elementBytes, 4);
  EXPECT_TRUE(regions[1].writable);
}

TEST_F(Launcher, RunsLaunchesInOrderWithTheWorkspace) {
  std::array<Tensor, 2> arguments = makeArguments(100, 65);
  ASSERT_TRUE(succeeds(launch(arguments, roomy)));
  ASSERT_EQ(launches.size(), 2U);
  EXPECT_EQ(launches[0].symbol, "copy");
  EXPECT_THAT(launches[0].scalars, ElementsAre(kAddressOfWorkspace, 65));
  EXPECT_EQ(launches[1].maps.at(0).address, kAddressOfWorkspace);
  EXPECT_EQ(launches[1].regions.at(2).sizes[0], 6400);
  EXPECT_TRUE(launches[1].regions.at(2).writable);

  size_t bytes = 0;
  arguments[0].data = arguments[1].data = nullptr;
  ASSERT_TRUE(
      succeeds(function->getWorkspaceBytes(arguments.data(), 2, bytes)));
  EXPECT_EQ(bytes, 6400U);
}

TEST_F(Launcher, PassesAnUnusedTensorMapAsZeros) {
  std::array<Tensor, 2> arguments = makeArguments(100, 128);
  arguments[0].strides[1] = 2;
  device->refusesMaps = true;
  ASSERT_TRUE(succeeds(launch(arguments)));
  EXPECT_EQ(launches.at(0).maps.at(0).rank, 0);
  EXPECT_EQ(launches.at(0).maps.at(0).address, 0U);
}

TEST_F(Launcher, SkipsAnEmptyGridAndAllowsNullForEmptyTensors) {
  std::array<Tensor, 2> arguments = makeArguments(0);
  arguments[0].data = arguments[1].data = nullptr;
  EXPECT_TRUE(succeeds(launch(arguments)));
  EXPECT_TRUE(launches.empty());
}

TEST_F(Launcher, ReadsANumberInEachCall) {
  ASSERT_TRUE(succeeds(load(describeExampleWithNumber())));
  auto [a, d] = makeArguments(4);
  float number = 1;
  std::array<Tensor, 3> all = {a, d, {&number, 0, {}, {}}};
  ASSERT_TRUE(succeeds(function->launch(all.data(), 3, {}, nullptr)));

  BoundFunction bound(*function, {all.begin(), all.end()});
  number = 2;
  ASSERT_TRUE(succeeds(bound.launch(all.data(), {}, nullptr)));

  all[2].data = nullptr;
  EXPECT_TRUE(failsWith(function->launch(all.data(), 3, {}, nullptr), "null"));
  EXPECT_TRUE(failsWith(bound.launch(all.data(), {}, nullptr), "null"));
  ASSERT_EQ(launches.size(), 2U);
  EXPECT_EQ(launches[0].scalars[0], 0x3f800000);
  EXPECT_EQ(launches[1].scalars[0], 0x40000000);
}

TEST_F(Launcher, RefusesBadArguments) {
  auto with = [](int index, const Tensor &tensor) {
    std::array<Tensor, 2> arguments = makeArguments(4);
    arguments[index] = tensor;
    return arguments;
  };
  void *a = at(kAddressOfA), *d = at(kAddressOfD);
  EXPECT_TRUE(refuses(with(0, {a, 9, {}, {}}),
                      "f: argument 0 must have rank 2, but has rank 9"));
  EXPECT_TRUE(refuses(with(0, {a, 2, {4, 63}, {64, 1}}),
                      "must have size 64 in dimension 1, but has size 63"));
  EXPECT_TRUE(refuses(with(0, {a, 2, {-4, 64}, {64, 1}}), "negative size -4"));
  EXPECT_TRUE(refuses(with(0, {a, 2, {4, 64}, {-64, 1}}), "negative stride"));
  EXPECT_TRUE(refuses(with(0, {a, 2, {5, 64}, {64, 1}}), "f: the rows differ"));
  EXPECT_TRUE(refuses(with(0, {nullptr, 2, {4, 64}, {64, 1}}), "is null"));
  EXPECT_TRUE(refuses(with(0, {a, 2, {4, 64}, {INT64_MAX, 1}}),
                      "beyond the address space"));
  EXPECT_TRUE(refuses(with(1, {at(kAddressOfD + 2), 2, {4, 8}, {8, 1}}),
                      "not aligned to its elements of 4 bytes"));
  EXPECT_TRUE(refuses(with(1, {d, 2, {4, 8}, {7, 1}}), "elements overlap"));
  EXPECT_TRUE(
      refuses(with(1, {at(kAddressOfA + 252), 2, {4, 8}, {8, 1}}),
              "argument 1 is written, but shares memory with argument 0"));
  EXPECT_TRUE(
      failsWith(function->launch(makeArguments(4).data(), 1, {}, nullptr),
                "expected 2 arguments, but got 1"));
  EXPECT_TRUE(failsWith(function->launch(nullptr, 2, {}, nullptr), "is null"));
}

TEST_F(Launcher, AllowsBroadcastInputsAndDisjointViews) {
  EXPECT_TRUE(succeeds(launch(makeArguments(4, /*pitch=*/0))));
  std::array<Tensor, 2> arguments = makeArguments(4, 96);
  arguments[1] = {at(kAddressOfA + 64), 2, {4, 8}, {24, 1}};
  EXPECT_TRUE(succeeds(launch(arguments)));
  EXPECT_EQ(launches.size(), 2U);
}

TEST_F(Launcher, RefusesABadWorkspace) {
  std::array<Tensor, 2> arguments = makeArguments(100, 65);
  EXPECT_TRUE(
      refuses(arguments, "of 6400 bytes, but got 6399", {roomy.data, 6399}));
  EXPECT_TRUE(refuses(arguments, "but got 0", {nullptr, 6400}));
  EXPECT_TRUE(refuses(arguments, "not aligned to 16",
                      {at(kAddressOfWorkspace + 8), 6400}));
  EXPECT_TRUE(refuses(arguments, "the workspace is written, but shares memory",
                      {at(kAddressOfA), 6400}));
}

TEST_F(Launcher, LaunchesNothingIfALaterLaunchIsUnsound) {
  EXPECT_TRUE(refuses(makeArguments(int64_t(1) << 31, 65),
                      "'arg0.size0' is 2147483648", roomy));
  device->refusesMaps = true;
  EXPECT_TRUE(refuses(makeArguments(100, 65), "bad map", roomy,
                      StatusCode::DeviceError));
  device->numSms = 131;
  EXPECT_TRUE(refuses(makeArguments(100, 65),
                      "no multiple of the cluster size 2", roomy));
}

TEST_F(Launcher, PreparesAllOfALongCallBeforeItsFirstLaunch) {
  std::string more;
  for (int grid = 1; grid <= 40; ++grid)
    more +=
        R"({"symbol": "k", "when": "1", "block": 1, "cluster": 1, "shared_bytes": 0,
        "dependent": false, "parameters": [], "grid": "mod()" +
        std::to_string(grid) + ", sub(mul(arg0.size0, 40), " +
        std::to_string(grid) + "))\"},";
  ASSERT_TRUE(succeeds(load(replaced(describeExample(), "\"launches\": [",
                                     "\"launches\": [" + more))));
  EXPECT_TRUE(refuses(makeArguments(1, 64), "divides by zero"));
  ASSERT_TRUE(succeeds(launch(makeArguments(16, 64))));
  ASSERT_EQ(launches.size(), 41U);
  EXPECT_EQ(launches[39].config.grid, 40U);
}

TEST_F(Launcher, RefusesSizesThatItCannotServe) {
  EXPECT_TRUE(refuses(makeArguments(int64_t(1) << 41), "other sizes", {},
                      StatusCode::NoVariant));
  EXPECT_TRUE(refuses(makeArguments(int64_t(1) << 60), "overflows"));
  device->maxOperations = 4095;
  EXPECT_TRUE(refuses(makeArguments(4), "too slow"));
}

TEST_F(Launcher, ServesSeveralThreads) {
  constexpr int kThreads = 4, kCalls = 500;
  std::vector<std::thread> threads(kThreads);
  for (int t = 0; t < kThreads; ++t)
    threads[t] = std::thread([this, t] {
      for (int call = 0; call < kCalls; ++call)
        EXPECT_TRUE(succeeds(launch(makeArguments(100 + t))));
    });
  for (std::thread &thread : threads)
    thread.join();
  ASSERT_EQ(launches.size(), size_t(kThreads * kCalls));
  for (const RecordedLaunch &recorded : launches)
    ASSERT_EQ(int64_t(recorded.maps.at(0).sizes[1]), recorded.scalars.at(0));
}
