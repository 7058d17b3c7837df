//===- Problem.h - A matmul as the scheduler sees it ------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_TARGET_PROBLEM_H
#define FP8GEMM_TARGET_PROBLEM_H

#include "fp8gemm/IR/Ops.h"

namespace mlir::fp8gemm {

/// All that decides whether a schedule is legal and how fast it is.
struct Problem {
  struct Side {
    /// M for A and N for B.
    int64_t rows;
    /// Null without scales.
    BlockAttr block;
    /// How groups divide the rows, if they do.
    std::optional<Grouping> grouping = std::nullopt;

    int64_t getScaleStep(int64_t tileRows) const;
  };

  Side a, b;
  int64_t k;
  int64_t resultBytes;
  bool accumulate;
  bool fastAccumulation;
  /// A plain batch counts as masked.
  std::optional<Grouping> grouping;
  int64_t groups = 1;
  /// The groups that shared memory must have a table for.
  int64_t tableGroups = 0;
  std::optional<int64_t> expectedRows;

  /// Dynamic sizes get the value of a typical large layer.
  explicit Problem(MatmulOp op);

  /// The problem as the MMAs of `schedule` see it.
  Problem orient(const Schedule &schedule) const;
  /// Whether the main loop adds partial sums in f32.
  bool promotes() const;
  /// The groups that share out the rows of `side`.
  int64_t countGroupsIn(const Side &side) const;
  /// The rows of `side`, and the K, in a typical group.
  int64_t getTypicalRows(const Side &side) const;
  int64_t getTypicalDepth() const;
};

/// Whether the operand has scales that must be applied in the main loop.
inline bool variesAlongK(BlockAttr block) {
  return block && block.getK() != kWholeExtent;
}

/// Whether a group may start at any row.
inline bool isUnaligned(std::optional<Grouping> grouping) {
  return grouping == Grouping::Counts || grouping == Grouping::Ends;
}

/// The K of one partial sum: at most a tile, and within one block of scales.
int64_t getPartialDepth(BlockAttr a, BlockAttr b);

/// The rows that one entry of a scale tile covers: as many as are sure to lie
/// in one block, wherever the tile starts.
int64_t getScaleStep(BlockAttr block, int64_t tileRows, bool startsAnywhere);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_TARGET_PROBLEM_H
