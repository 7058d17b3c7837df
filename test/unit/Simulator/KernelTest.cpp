//===- KernelTest.cpp - A fixture that runs a kernel's body ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "KernelTest.h"

#include <cstdlib>
#include <fstream>

using namespace fp8gemm;
using namespace fp8gemm::test;

constexpr int kNumSeeds = 16;

std::string test::replaced(std::string text, std::string_view from,
                           std::string_view to) {
  size_t at = text.find(from);
  EXPECT_NE(at, std::string::npos) << "the text has no '" << from << "'";
  for (; at != std::string::npos; at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
  return text;
}

testing::AssertionResult test::failsWith(const Status &status,
                                         std::string_view part) {
  if (!status.ok() && status.message().find(part) != std::string::npos)
    return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << "expected '" << part << "' but got "
         << (status.ok() ? "success" : status.message());
}

testing::AssertionResult test::succeeds(const Status &status) {
  return testing::AssertionResult(status.ok()) << status.message();
}

/// Lets ptxas confirm that the tests' kernels are real PTX.
static void dumpIfAsked(const std::string &text) {
  if (const char *folder = std::getenv("FP8GEMM_DUMP_TEST_PTX"))
    std::ofstream(std::string(folder) + '/' +
                  std::to_string(std::hash<std::string>()(text)) + ".ptx")
        << text;
}

KernelTest::KernelTest() {
  constexpr auto kBytes = static_cast<int64_t>(Buffer::kBytes);
  regions = {{in.address(), 1, 1, {kBytes}, {1}, false},
             {out.address(), 1, 1, {kBytes}, {1}, true}};
  config.block = 32;
  config.sharedBytes = 48 * 1024;
}

void KernelTest::setTarget(const std::string &name) {
  target = name;
  options.computeCapability = std::stoi(name.substr(3));
}

std::string KernelTest::moduleText(std::string_view body) const {
  return ".version 9.0\n.target " + target + R"(
.address_size 64
.extern .shared .align 1024 .b8 smem[];
.visible .entry test(.param .u64 .ptr .global .align 16 input, .param .u64 output,
    .param .align 64 .b8 map0[128], .param .align 64 .b8 map1[128])
)" + bounds +
         R"( {
  .reg .pred %first, %p<8>;
  .reg .b16 %h<8>;
  .reg .b32 %thread, %rank, %smem, %r<200>;
  .reg .b64 %in, %out, %slot, %map0, %map1, %d<8>;
  ld.param.b64 %in, [input];
  ld.param.b64 %out, [output];
  mov.b64 %map0, map0;
  cvta.param.u64 %map0, %map0;
  cvta.param.u64 %map1, map1;
  mov.u32 %thread, %tid.x;
  mov.u32 %rank, )" +
         (options.computeCapability < 90 ? "0" : "%cluster_ctarank") + R"(;
  mov.b32 %smem, smem;
  setp.eq.b32 %first, %thread, 0;
  {
    .reg .b32 cta, size;
    mov.u32 cta, %ctaid.x;
    mov.u32 size, %ntid.x;
    mad.lo.u32 cta, cta, size, %thread;
    mad.wide.u32 %slot, cta, 4, %out;
  }
)" + std::string(body) +
         "\n  ret;\n}\n";
}

Status KernelTest::run(std::string_view body) {
  std::unique_ptr<Device> device = createSimulator(options);
  std::array<TensorMap, 2> encoded;
  for (size_t i = 0; i < maps.size(); ++i)
    if (maps[i].rank != 0)
      if (Status s = device->encodeTensorMap(maps[i], encoded[i]); !s.ok())
        return s;

  std::string text = moduleText(body);
  std::unique_ptr<Module> module;
  Module::Kernel kernel = nullptr;
  if (Status s = device->load(text, module); !s.ok())
    return s;
  if (Status s = module->getKernel("test", config.sharedBytes, kernel); !s.ok())
    return s;
  dumpIfAsked(text);

  uint64_t inAddress = in.address(), outAddress = out.address();
  void *parameters[] = {&inAddress, &outAddress, &encoded[0], &encoded[1]};
  const uint32_t parameterBytes[] = {8, 8, 128, 128};
  LaunchConfig launch = config;
  launch.parameters = parameters;
  launch.parameterBytes = parameterBytes;
  launch.numParameters = 4;
  launch.regions = regions.data();
  launch.numRegions = regions.size();
  return module->launch(kernel, launch);
}

void KernelTest::expectCorrect(std::string_view body,
                               const std::function<void()> &check) {
  auto before = out.bytes;
  for (options.seed = 0; options.seed < kNumSeeds && !HasFailure();
       ++options.seed) {
    SCOPED_TRACE("seed " + std::to_string(options.seed));
    out.bytes = before;
    ASSERT_TRUE(succeeds(run(body)));
    if (check)
      check();
  }
}

void KernelTest::expectReport(std::string_view body, std::string_view right,
                              std::string_view wrong,
                              std::string_view message) {
  expectCorrect(body);
  std::string broken = replaced(std::string(body), right, wrong);
  int numReported = 0;
  std::string other;
  for (options.seed = 0; options.seed < kNumSeeds; ++options.seed) {
    testing::AssertionResult reported = failsWith(run(broken), message);
    if (reported)
      ++numReported;
    else
      other = reported.message();
  }
  EXPECT_GE(numReported, kNumSeeds / 4) << other;
}
