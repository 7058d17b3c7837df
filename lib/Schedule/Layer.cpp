//===- Layer.cpp - Plans for a layer of experts ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Schedule/Scheduling.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// What a small kernel adds to a chain of dependent launches.
static constexpr double kQuantizerMicroseconds = 1.5;
/// The last range of tokens starts here.
static constexpr int64_t kManyTokens = 16384;

std::optional<LayerVariant> fp8gemm::planLayer(ArrayRef<LayerProblem> ways,
                                               int64_t tokens, int64_t topK,
                                               const Target &target,
                                               int64_t smCount) {
  auto rank = [&](Problem problem) {
    problem.a.rows = tokens * topK;
    return rankSchedules(problem, target, smCount);
  };
  std::optional<LayerVariant> best;
  for (auto [index, way] : llvm::enumerate(ways)) {
    SmallVector<Candidate> gateUp = rank(way.gateUp), down = rank(way.down);
    if (gateUp.empty() || down.empty())
      continue;
    double time = gateUp[0].cost.microseconds + down[0].cost.microseconds;
    if (way.quantizedBytes != 0)
      time += kQuantizerMicroseconds + static_cast<double>(tokens) *
                                           way.quantizedBytes /
                                           (target.terabytesPerSecond * 1e6);
    if (!best || time < best->microseconds)
      best = {tokens,           tokens + 1, index, gateUp[0].schedule,
              down[0].schedule, time};
  }
  return best;
}

std::vector<LayerVariant>
fp8gemm::planLayerVariants(ArrayRef<LayerProblem> ways, int64_t topK,
                           const Target &target, int64_t smCount) {
  std::vector<LayerVariant> variants;
  for (int64_t tokens = 1; tokens <= kManyTokens; tokens *= 2) {
    std::optional<LayerVariant> next =
        planLayer(ways, tokens, topK, target, smCount);
    if (!next)
      return {};
    auto getPlan = [](const LayerVariant &each) {
      return std::tie(each.way, each.gateUp, each.down);
    };
    next->begin = variants.empty() ? 0 : variants.back().end;
    if (variants.empty() || !(getPlan(variants.back()) == getPlan(*next)))
      variants.push_back(*next);
    variants.back().end = next->end;
  }
  variants.back().end = kMaxExtent + 1;
  return variants;
}
