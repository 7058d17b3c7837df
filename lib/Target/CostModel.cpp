//===- CostModel.cpp - How long a schedule takes --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Target/Scheduling.h"

#include <cmath>

using namespace mlir;
using namespace mlir::fp8gemm;

Cost fp8gemm::estimateCost(const Problem &unoriented, const Schedule &s,
                           const Target &, int64_t smCount) {
  Problem p = unoriented.orient(s);
  auto pieces = [&](const Problem::Side &side, double size) {
    double rows = p.getTypicalRows(side);
    return side.grouping ? std::max(1.0, rows / size + 0.5)
                         : std::ceil(rows / size);
  };
  double ctas = p.groups * pieces(p.a, s.tileM * s.clusterM) *
                pieces(p.b, s.tileN * s.clusterN) * s.getClusterSize();
  int64_t waves = std::ceil(ctas / smCount);
  double steps = std::ceil(p.getTypicalDepth() / 128.0 / s.splitK);
  double fragments = s.getGroupRows() / kMmaRows * (s.tileN / s.mmaN);
  double mma = 4 * std::max(s.mmaN / 2.0, 16 + s.mmaN / 4.0);
  bool columns = variesAlongK(p.b.block) && p.b.block.getRows() == 1;
  double promote = p.promotes() ? s.mmaN * (columns ? 1.2 : 0.6) : 0;
  double tensor =
      1.08 * s.mathGroups * (fragments * mma + (columns ? 0.5 * s.tileN : 0));
  double chain = fragments * (s.overlap ? std::max(mma, promote) + 90
                                        : mma + promote + 130);
  double l2 = (1.0 * s.tileM / s.clusterN + 1.0 * s.tileN / s.clusterM) *
              kTileDepth / 40;
  double step = std::max({tensor, chain, l2, 1400.0 / s.stages});
  double busy =
      waves * (steps * step + 300 + s.tileM * s.tileN * p.resultBytes / 80.0) /
      1700;
  double m = p.getTypicalRows(p.a), n = p.getTypicalRows(p.b);
  double dram =
      p.groups * ((m + n) * p.getTypicalDepth() + m * n * p.resultBytes) / 3e6;
  return {2 + (s.splitK > 1 ? 0.7 : 0) +
              std::pow(std::pow(busy, 4) + std::pow(dram, 4), 0.25),
          busy > dram ? "the SMs" : "memory", waves};
}
