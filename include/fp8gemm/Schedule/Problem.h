//===- Problem.h - A matmul as the scheduler sees it ------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_SCHEDULE_PROBLEM_H
#define FP8GEMM_SCHEDULE_PROBLEM_H

#include "fp8gemm/IR/QuantizeOps.h"
#include "fp8gemm/Target/Target.h"

namespace mlir::fp8gemm {

/// All that decides whether a schedule is legal and how fast it is.
struct Problem {
  /// An operand, and the axis of the result that it gives.
  struct Side {
    /// Of the result: M for A and N for B.
    int64_t rows;
    bool isStatic;
    /// Of the scales that the math groups apply; null if there are none.
    BlockAttr block;
    bool isSparse;
    /// Of an element in memory, and as the MMA takes it.
    int64_t bits = 8, mmaBits = 8;
    /// How groups divide the rows, if they do.
    std::optional<Grouping> grouping = std::nullopt;
    /// The tiles of the operand that go into one of the result: 2 if gated.
    int64_t parts = 1;
    /// The epilogue's inputs that are vectors along this axis.
    int64_t vectors = 0;
    bool hasSoftmax = false;
    /// How many of the rows share a scale of the result; 0 if it has none.
    int64_t resultBlock = 0;
    /// Whether the result is contiguous along this axis, and has 8 bits.
    bool storesBytes = false;
    /// Whether ids name the operand's rows, and the result's.
    bool isGathered = false, isScattered = false;
    /// What the MMA takes.
    Type mmaElement = nullptr;
    /// Whether 4 bits take 8 in shared memory, which then counts as their size.
    bool isPadded = false;
    /// The K that a row of stored scales covers, if the operand is decoded.
    int64_t storedScaleK = 0;
    /// Of a global scale; null if there is none.
    BlockAttr globalBlock = nullptr;
    /// Whether it comes from a quantizer that can be fused, and whether the
    /// schedule has fused that.
    bool hasQuantizer = false, isFused = false;

    int64_t getScaleStep(int64_t tileRows) const;
    /// Whether the main loop applies another scale to each row.
    bool scalesEachRow(int64_t tileRows) const {
      return variesAlongK(block) && getScaleStep(tileRows) == 1;
    }
    bool isConverted() const { return bits != mmaBits; }
    /// Whether it is converted from 4 bits.
    bool isDecoded() const { return isConverted() && bits == 4; }
    /// Only an MMA's first operand may be sparse, or come from registers.
    bool mustComeFirst() const { return isSparse || isConverted(); }
    /// What is loaded of `sizeK` for each row of a tile.
    int64_t getRowBytes(int64_t sizeK) const {
      return parts * countOperandRowBytes(sizeK, isFused ? 16 : bits, isSparse);
    }
    int64_t countReductions() const {
      return 2 * hasSoftmax + (resultBlock != 0);
    }
  };

  Side a, b;
  int64_t k;
  int64_t resultBytes;
  bool accumulate;
  bool isInteger;
  bool isBatchInvariant;
  bool hasConstantWeights;
  /// Whether the main loop adds partial sums in f32.
  bool promotes;
  /// Whether the MMAs apply the scales of both operands.
  bool scalesInMma;
  /// The K that a word of those covers in one step.
  int64_t scaledK = kScaledMmaK;
  const MmaInstruction *mma;
  /// The MMA for operands that are dequantized first; null if they cannot be.
  const MmaInstruction *wideMma = nullptr;
  /// The epilogue's inputs that are scalars, and that are whole matrices.
  int64_t scalars = 0, matrices = 0;
  /// A plain batch counts as masked.
  std::optional<Grouping> grouping;
  int64_t groups = 1;
  bool areGroupsStatic = true;
  /// The groups that shared memory must have a table for.
  int64_t tableGroups = 0;
  std::optional<int64_t> expectedRows;
  /// The share of the rows that ragged groups are expected to take.
  double occupancy = 1;

  /// Dynamic sizes get the value of a typical large layer.
  Problem(MatmulOp op, const Target &target);

  /// The problem as the MMAs of `schedule` see it.
  Problem orient(const Schedule &schedule) const;
  /// The accumulators that one tile of the result needs.
  int64_t countProducts() const { return a.parts * b.parts; }
  /// Those that the epilogue reads. Memory adds to a 32-bit result by itself.
  int64_t countMatrices() const {
    return matrices + (accumulate && resultBytes < 4);
  }
  bool usesTensorMemory() const { return mma->usesTensorMemory(); }
  bool fusesQuantizer() const { return a.isFused || b.isFused; }
  /// Whether two CTAs, one above the other, share each MMA.
  bool isPaired(const Schedule &schedule) const {
    return usesTensorMemory() && schedule.clusterM == 2;
  }
  /// Whether the oriented problem's A is converted, and then lies in `space`.
  bool convertsInto(MemorySpace space) const {
    return a.isConverted() && mma->core.convertedSpace == space;
  }
  /// The CTAs whose tiles hold a softmax's row between them; 0 if not even a
  /// cluster does, or there is no softmax. For the oriented problem.
  int64_t countRowCtas(const Schedule &schedule) const;
  /// Whether a softmax needs statistics from an earlier kernel.
  bool needsStatistics(const Schedule &schedule) const {
    return (a.hasSoftmax || b.hasSoftmax) && countRowCtas(schedule) == 0;
  }
  /// The groups that share out the rows of `side`.
  int64_t countGroupsIn(const Side &side) const;
  /// The groups that are expected to have rows. With few rows, most have none.
  int64_t countActiveGroups() const;
  /// The most tiles that any sizes of the groups can need.
  double countMostTiles(const Schedule &schedule) const;
  /// The rows of `side`, and the K, in a typical group that is active.
  int64_t getTypicalRows(const Side &side) const;
  int64_t getTypicalK() const;
};

/// The target's instruction for the operands of `op`.
const MmaInstruction &selectMma(MatmulOp op, const Target &target);
/// Whether that applies the scales, which it does for both operands or neither.
bool appliesScalesInMma(MatmulOp op, const Target &target);

/// The op that quantizes the weights for `op` alone, if its kernel could do
/// that itself; else null.
QuantizeOp findQuantizer(MatmulOp op);

/// A narrow accumulator is promoted at least this often.
constexpr int64_t kPromotionK = 128;

/// The K of one partial sum: at most a tile, and within one block of scales.
int64_t getPartialK(BlockAttr a, BlockAttr b, int64_t tileK);

/// The rows that one entry of a scale tile covers: as many as are sure to lie
/// in one block, if a tile starts a multiple of `offset` after a multiple of
/// its own size.
int64_t getScaleStep(BlockAttr block, int64_t tileRows, int64_t offset);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_SCHEDULE_PROBLEM_H
