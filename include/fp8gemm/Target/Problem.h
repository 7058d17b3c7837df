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
  };

  Side a, b;
  int64_t k;
  int64_t resultBytes;
  bool accumulate;
  bool fastAccumulation;

  /// Dynamic sizes get the value of a typical large layer.
  explicit Problem(MatmulOp op);

  /// The problem as the MMAs of `schedule` see it.
  Problem orient(const Schedule &schedule) const;
  /// Whether the main loop adds partial sums in f32.
  bool promotes() const;
};

/// Whether the operand has scales that must be applied in the main loop.
inline bool variesAlongK(BlockAttr block) {
  return block && block.getK() != kWholeExtent;
}

/// The K of one partial sum: at most a tile, and within one block of scales.
int64_t getPartialDepth(BlockAttr a, BlockAttr b);

/// The rows that one entry of a scale tile covers: as many as are sure to lie
/// in one block, wherever the tile starts.
int64_t getScaleStep(BlockAttr block, int64_t tileRows);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_TARGET_PROBLEM_H
