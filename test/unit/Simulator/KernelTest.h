//===- KernelTest.h - A fixture that runs a kernel's body -------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_TEST_UNIT_SIMULATOR_KERNELTEST_H
#define FP8GEMM_TEST_UNIT_SIMULATOR_KERNELTEST_H

#include "fp8gemm/Runtime/Simulator.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstring>
#include <functional>
#include <vector>

namespace fp8gemm::test {

using namespace runtime;

/// Replaces every `from`, of which there must be one at least.
std::string replaced(std::string text, std::string_view from,
                     std::string_view to);

/// Passes if the status is a failure whose message has `part` in it.
testing::AssertionResult failsWith(const Status &status, std::string_view part);
testing::AssertionResult succeeds(const Status &status);

/// Bytes that a kernel may access, aligned as a GPU's allocations are.
struct alignas(256) Buffer {
  static constexpr size_t kBytes = 64 * 1024;

  template <typename T>
  T get(size_t index) const {
    T value;
    std::memcpy(&value, &bytes.at(index * sizeof(T)), sizeof(T));
    return value;
  }
  template <typename T>
  void set(size_t index, T value) {
    std::memcpy(&bytes.at(index * sizeof(T)), &value, sizeof(T));
  }
  uint64_t address() const { return reinterpret_cast<uintptr_t>(bytes.data()); }

  std::array<uint8_t, kBytes> bytes{};
};

/// A body can use these registers, which start with the values named:
///
///   %in, %out            the two buffers' addresses
///   %map0, %map1         the two tensor maps' generic addresses
///   %thread, %rank       %tid.x and %cluster_ctarank
///   %smem                the address of dynamic shared memory, `smem`
///   %first               whether this is thread 0
///   %slot                the address of word %thread of CTA %ctaid.x in `out`
///
/// and %p<8>, %h<8>, %r<200> and %d<8>, of 1, 16, 32 and 64 bits.
class KernelTest : public testing::Test {
protected:
  KernelTest();

  /// Names the target in the module, and simulates that chip.
  void setTarget(const std::string &name);
  std::string moduleText(std::string_view body) const;
  Status run(std::string_view body);

  /// The body must succeed, and then satisfy `check`, in many orders.
  void expectCorrect(std::string_view body,
                     const std::function<void()> &check = nullptr);
  /// The body must succeed, and its twin with `wrong` in the place of `right`
  /// must be reported with `message`. A race need not show in every order, but
  /// it must in a quarter of them.
  void expectReport(std::string_view body, std::string_view right,
                    std::string_view wrong, std::string_view message);

  uint32_t word(size_t index) const { return out.get<uint32_t>(index); }

  Buffer in, out;
  /// At first, all of `in` to read and all of `out` to write.
  std::vector<MemoryRegion> regions;
  /// One of rank 0 is passed as zeros.
  std::array<TensorMapSpec, 2> maps;
  /// The entry's performance directives.
  std::string bounds;
  std::string target = "sm_90a";
  SimulatorOptions options;
  LaunchConfig config;
};

} // namespace fp8gemm::test

#endif // FP8GEMM_TEST_UNIT_SIMULATOR_KERNELTEST_H
