//===- BoundFunctionTest.cpp - Tests of launches with fixed sizes ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Runtime/BoundFunction.h"

#include "Example.h"
#include "FakeDriver.h"
#include "fp8gemm/Runtime/CudaDevice.h"

#include <tuple>

using namespace fp8gemm::runtime;
using namespace fp8gemm::runtime::test;

namespace {

struct Bound : testing::Test {
  void SetUp() override {
    fake = {};
    ASSERT_TRUE(succeeds(CudaDevice::open(0, device)));
  }

  void TearDown() override { fake.kernel = nullptr; }

  /// The status, and each launch's grid and first 64 bits of parameter 1.
  template <typename Call>
  auto observe(const Call &call) {
    std::vector<uint64_t> launched;
    fake.kernel = [&](void **parameters) {
      launched.push_back(fake.launch.grid[0]);
      launched.push_back(static_cast<uint32_t>(fake.firstParameter));
      launched.push_back(*static_cast<uint64_t *>(parameters[1]));
    };
    Status status = call();
    return std::tuple(status.code(), status.message(), launched);
  }

  /// Moves the arguments about, to fit and unfit places.
  void expectLikeTheLauncher(const std::string &description, int64_t m,
                             int64_t pitch) {
    std::unique_ptr<Program> program;
    const Function *function = nullptr;
    std::array<Tensor, 2> arguments = makeArguments(m, pitch);
    ASSERT_TRUE(succeeds(Program::load(device, kImage, description, program)));
    ASSERT_TRUE(succeeds(program->getFunction("f", function)));
    std::vector<Tensor> patterns(arguments.begin(), arguments.end());
    expectLikeTheLauncher(*function, patterns, m, pitch);
    // These arguments do not fit the patterns.
    expectLikeTheLauncher(*function, patterns, m + 40, pitch + 16);
    patterns[0].sizes[0] = patterns[1].sizes[0] = Expression::kVaries;
    expectLikeTheLauncher(*function, patterns, m + 40, pitch);
    patterns[0].strides[0] = Expression::kVaries;
    expectLikeTheLauncher(*function, patterns, m, pitch + 1);
    EXPECT_GT(fake.launches, 0);
  }

  void expectLikeTheLauncher(const Function &function,
                             const std::vector<Tensor> &patterns, int64_t m,
                             int64_t pitch) {
    BoundFunction bound(function, patterns);
    std::array<Tensor, 2> arguments = makeArguments(m, pitch);
    uint64_t endOfA = kAddressOfA + (m - 1) * pitch + 64;
    const uint64_t places[] = {0,
                               kAddressOfA,
                               kAddressOfA + 1,
                               kAddressOfA + 16,
                               endOfA - 16,
                               endOfA,
                               kAddressOfD,
                               kAddressOfD + 4,
                               kAddressOfD + 48,
                               kAddressOfWorkspace,
                               ~uint64_t(15)};
    for (uint64_t a : places) {
      for (uint64_t d : places) {
        arguments[0].data = at(a);
        arguments[1].data = at(d);
        for (uint64_t scratch : places) {
          Workspace workspace = {at(scratch),
                                 size_t(scratch == endOfA ? 16 : 1 << 20)};
          ASSERT_EQ(observe([&] {
                      return bound.launch(arguments.data(), workspace, nullptr);
                    }),
                    observe([&] {
                      return function.launch(arguments.data(), 2, workspace,
                                             nullptr);
                    }))
              << a << " " << d << " " << scratch;
        }
      }
    }
  }

  FakeDriver &fake = getFakeDriver();
  std::shared_ptr<CudaDevice> device;
};

} // namespace

TEST_F(Bound, LaunchesAndRefusesAsTheLauncherDoes) {
  expectLikeTheLauncher(describeExample(), 5, 64);
  expectLikeTheLauncher(describeExample(), 100, 128);
  expectLikeTheLauncher(describeExample(), 100, 65);
}

TEST_F(Bound, FollowsEveryUseOfAnAddress) {
  for (std::string test :
       {"eq(mod(arg1.address, 16), 0)", "eq(mod(arg1.address, 32), 0)",
        "eq(mod(add(arg1.address, 4), 8), 4)",
        "lt(arg0.address, arg1.address)"}) {
    SCOPED_TRACE(test);
    for (const auto &[from, to] :
         {std::pair<std::string, std::string>{"eq(arg1.size0, arg0.size0)",
                                              test},
          {"le(arg0.size0, 16)", test},
          {"sub(0, arg0.size0)", "select(" + test + ", 7, 9)"},
          {R"("when": "1")", R"("when": ")" + test + '"'},
          {R"("0",)", "\"select(" + test + ", 0, 32)\","}})
      expectLikeTheLauncher(replaced(describeExample(), from, to), 5, 64);
  }
}

TEST_F(Bound, RefusesUnfitArguments) {
  std::unique_ptr<Program> program;
  const Function *function = nullptr;
  ASSERT_TRUE(
      succeeds(Program::load(device, kImage, describeExample(), program)));
  ASSERT_TRUE(succeeds(program->getFunction("f", function)));
  std::array<Tensor, 2> arguments = makeArguments(5);
  arguments[1].strides[0] = 0;
  BoundFunction bound(*function, {arguments.begin(), arguments.end()});
  EXPECT_TRUE(
      failsWith(bound.launch(arguments.data(), {}, nullptr), "overlap"));
  BoundFunction shorter(*function, {arguments[0]});
  EXPECT_TRUE(
      failsWith(shorter.launch(arguments.data(), {}, nullptr), "expected 2"));
}
