//===- Random.h - Random numbers that a seed alone decides ------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_TOOLS_FP8_RUN_RANDOM_H
#define FP8GEMM_TOOLS_FP8_RUN_RANDOM_H

#include <cmath>
#include <cstdint>
#include <random>

namespace fp8gemm::run {

/// The standard fixes its engines but not its distributions, so these are ours.
class Random {
public:
  explicit Random(uint64_t seed) : engine(seed) {}

  uint64_t bits() { return engine(); }
  /// From 0 up to but not including 1.
  double uniform() {
    return std::ldexp(static_cast<double>(bits() >> 11), -53);
  }
  /// With mean 0 and deviation 1, by the Box-Muller transform.
  double gaussian() {
    double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return radius * std::cos(2 * M_PI * uniform());
  }

private:
  std::mt19937_64 engine;
};

} // namespace fp8gemm::run

#endif // FP8GEMM_TOOLS_FP8_RUN_RANDOM_H
