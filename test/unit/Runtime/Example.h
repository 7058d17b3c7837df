//===- Example.h - A small program and a call of it -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_TEST_UNIT_RUNTIME_EXAMPLE_H
#define FP8GEMM_TEST_UNIT_RUNTIME_EXAMPLE_H

#include "fp8gemm/Runtime/LaunchDescription.h"

#include <gmock/gmock.h>

#include <array>
#include <string>

namespace fp8gemm::runtime::test {

inline constexpr std::string_view kImage = "// the kernels' PTX";

/// Describes f(a: [M, 64] of FP8, d: [M, 8] of f32). Up to M = 16 it launches
/// `small`. Up to 2^40 it launches `large`, after `copy` has moved an `a` whose
/// pitch is not aligned into the workspace.
inline std::string describeExample(std::string_view image = kImage) {
  return R"json({
  "format": "fp8gemm-launch", "version": 1,
  "target": "sm_90a", "compute_capability": 90,
  "image_hash": ")json" +
         hashImage(image) + R"json(",
  "functions": [{
    "name": "f",
    "arguments": [
      {"type": "f8E4M3FN", "shape": [null, 64], "layout": "rows", "written": false},
      {"type": "f32", "shape": [null, 8], "layout": "columns", "written": true}],
    "operations": "mul(arg0.size0, 1024)",
    "preconditions": [{"holds": "eq(arg1.size0, arg0.size0)", "message": "the rows differ"}],
    "variants": [{
      "when": "le(arg0.size0, 16)", "workspace_bytes": "0",
      "launches": [{
        "symbol": "small", "when": "1", "grid": "arg0.size0",
        "block": 128, "cluster": 1, "shared_bytes": 1024, "dependent": false,
        "parameters": [
          {"type": "i32", "value": "sub(0, arg0.size0)"},
          {"type": "pointer", "value": "arg1.address"}]}]
    }, {
      "when": "le(arg0.size0, 1099511627776)",
      "workspace_bytes": "select(mod(arg0.stride0, 16), mul(arg0.size0, 64), 0)",
      "launches": [{
        "symbol": "copy", "when": "mod(arg0.stride0, 16)", "grid": "3",
        "block": 256, "cluster": 1, "shared_bytes": 0, "dependent": false,
        "parameters": [
          {"type": "pointer", "value": "workspace"},
          {"type": "i64", "value": "arg0.stride0"}]
      }, {
        "symbol": "large", "when": "1", "grid": "min(mul(arg0.size0, 2), sm_count)",
        "block": 384, "cluster": 2, "shared_bytes": 200000, "dependent": true,
        "parameters": [
          {"type": "i32", "value": "arg0.size0"},
          {"type": "tensor_map", "when": "eq(arg0.stride1, 1)", "element": "u8",
           "address": "select(mod(arg0.stride0, 16), workspace, arg0.address)",
           "sizes": ["64", "arg0.size0"],
           "byte_strides": ["select(mod(arg0.stride0, 16), 64, arg0.stride0)"],
           "box": [64, 32], "swizzle_bytes": 64, "l2_promotion_bytes": 256}]}]
    }]
  }]
})json";
}

/// `text` with the first `from` replaced.
inline std::string replaced(std::string text, std::string_view from,
                            std::string_view to) {
  size_t position = text.find(from);
  EXPECT_NE(position, std::string::npos) << "no " << from;
  return position == std::string::npos
             ? text
             : text.replace(position, from.size(), to);
}

/// The same with a number as a third argument, which `small` takes first.
inline std::string describeExampleWithNumber() {
  std::string text = replaced(describeExample(), R"("written": true})",
                              R"("written": true}, {"type": "number"})");
  text = replaced(text, R"("version": 1)", R"("version": 2)");
  return replaced(text, R"("type": "i32")",
                  R"("type": "number", "argument": 2)");
}

/// The launcher never follows a device address, so tests make them up.
inline void *at(uint64_t address) {
  return reinterpret_cast<void *>(address); // NOLINT(performance-no-int-to-ptr)
}

inline constexpr uint64_t kAddressOfA = uint64_t(1) << 44;
inline constexpr uint64_t kAddressOfD = uint64_t(2) << 44;
inline constexpr uint64_t kAddressOfWorkspace = uint64_t(3) << 44;

inline std::array<Tensor, 2> makeArguments(int64_t m, int64_t pitch = 64) {
  return {Tensor{at(kAddressOfA), 2, {m, 64}, {pitch, 1}},
          Tensor{at(kAddressOfD), 2, {m, 8}, {8, 1}}};
}

inline testing::AssertionResult succeeds(const Status &status) {
  return testing::AssertionResult(status.ok()) << status.message();
}

inline testing::AssertionResult
failsWith(const Status &status, std::string_view words,
          StatusCode code = StatusCode::InvalidArgument) {
  bool matches = status.code() == code &&
                 status.message().find(words) != std::string::npos;
  return testing::AssertionResult(matches)
         << "code " << static_cast<int>(status.code()) << ": "
         << status.message();
}

} // namespace fp8gemm::runtime::test

#endif // FP8GEMM_TEST_UNIT_RUNTIME_EXAMPLE_H
