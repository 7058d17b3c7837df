//===- Groups.h - Random groups, and what they ask for ----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_TOOLS_FP8_RUN_GROUPS_H
#define FP8GEMM_TOOLS_FP8_RUN_GROUPS_H

#include "Random.h"
#include "Workload.h"

namespace fp8gemm::run {

/// Groups given by row ids, or along K, start at multiples of this.
constexpr int64_t kGroupAlignment = 128;

/// One plain matmul within a workload: rows of A times one group's B, summed
/// over a range of K.
struct Segment {
  int64_t group = 0;
  int64_t firstRow = 0, endRow = 0;
  int64_t firstK = 0, endK = 0;

  int64_t getRows() const { return endRow - firstRow; }
  int64_t getK() const { return endK - firstK; }
};

/// Fills `values` with groups that are in range and of unequal sizes. Some are
/// empty, and some rows belong to none.
void drawGroups(const Workload &workload, Random &random, Matrix &values);

/// The segments that have rows, in the result's order. The groups' values must
/// be in range.
std::vector<Segment> findSegments(const Workload &workload,
                                  const std::vector<Matrix> &arguments);

} // namespace fp8gemm::run

#endif // FP8GEMM_TOOLS_FP8_RUN_GROUPS_H
