//===- ExecutionTest.cpp - Tests of running and timing on a GPU -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Execution.h"

#include "../Runtime/Example.h"
#include "../Runtime/FakeDriver.h"

using namespace fp8gemm::run;
using namespace fp8gemm::runtime;
using namespace fp8gemm::runtime::test;

namespace {

struct GpuExecution : testing::Test {
  void SetUp() override {
    std::shared_ptr<CudaDevice> gpu;
    ASSERT_TRUE(succeeds(CudaDevice::open(0, gpu)));
    ASSERT_TRUE(succeeds(CudaStream::create(gpu, stream)));
    ASSERT_TRUE(
        succeeds(Program::load(gpu, kImage, describeExample(), program)));
    ASSERT_TRUE(succeeds(program->getFunction("f", function)));
  }

  /// The example's one operand serves as both.
  std::vector<Matrix> layOut(int64_t m) const {
    std::vector<Matrix> arguments = layOutArguments(
        {m, m, 64, {}, {}, 1}, function->description().arguments);
    arguments[1].shape = {nullptr, 2, {m, 8}, {8, 1}};
    return arguments;
  }

  std::unique_ptr<Program> program;
  std::unique_ptr<CudaStream> stream;
  const Function *function = nullptr;
};

} // namespace

TEST_F(GpuExecution, RunsOnceThenTimesAGraphOfTwoMilliseconds) {
  std::vector<Matrix> arguments = layOut(100);
  for (Matrix &matrix : arguments)
    matrix.bytes.assign(matrix.getByteSize(), 7);
  Execution execution(*function, arguments, {1});
  ASSERT_TRUE(succeeds(execution.check()));

  std::vector<Matrix> outputs;
  FakeDriver &fake = getFakeDriver();
  ASSERT_TRUE(succeeds(execution.run(*stream, outputs)));
  EXPECT_EQ(fake.launches, 1);
  EXPECT_EQ(outputs.at(0).bytes, arguments[1].bytes);

  double microseconds = 0;
  int objectsBefore = fake.liveObjects;
  ASSERT_TRUE(succeeds(execution.time(*stream, microseconds)));
  EXPECT_EQ(microseconds, 1e3 * kFakeMillisecondsPerLaunch);
  EXPECT_EQ(fake.capturedLaunches * kFakeMillisecondsPerLaunch, 2);
  // The most copies of the two arguments that it makes, and the graph.
  EXPECT_EQ(fake.liveObjects - objectsBefore, 64 * 2 + 1);
}

TEST_F(GpuExecution, RefusesDataThatTheHostCannotHold) {
  std::vector<Matrix> arguments = layOut(int64_t(1) << 40);
  EXPECT_TRUE(failsWith(Execution(*function, arguments, {1}).check(),
                        "half of the host's"));
}
