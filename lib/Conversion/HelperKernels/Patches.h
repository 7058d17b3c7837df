//===- Patches.h - A tile in its threads' registers -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A quantizer's CTA holds one tile of the result, and each thread a patch of
// it. A patch is loaded in runs along whichever axis is contiguous in the
// source, and stored in runs along K. So it transposes in registers, and its
// warp moves whole sectors on both sides.
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_CONVERSION_HELPERKERNELS_PATCHES_H
#define FP8GEMM_LIB_CONVERSION_HELPERKERNELS_PATCHES_H

#include "HelperKernels/Slices.h"

namespace mlir::fp8gemm {

constexpr int64_t kRowAxis = 0, kReductionAxis = 1;

/// How the threads share out one axis of a tile.
struct AxisTiling {
  int64_t getThreads() const { return 1 << llvm::popcount(threadBits); }
  int64_t getPatchSize() const { return runLength * runs; }
  int64_t getTileSize() const { return getPatchSize() * getThreads(); }
  /// How far a patch's element `i` is from its first.
  int64_t getOffset(int64_t i) const {
    return i / runLength * runLength * getThreads() + i % runLength;
  }
  /// The bits in which the ids of the threads that share a block differ.
  uint32_t getBlockBits(int64_t block) const;

  /// The bits of a thread's id that spell its position.
  uint32_t threadBits;
  /// A thread holds `runs` runs of adjacent elements.
  int64_t runLength;
  int64_t runs = 1;
};

struct Tiling {
  /// For a source that is expected to be contiguous along `loadAxis`. `k` may
  /// be dynamic.
  static Tiling choose(BlockAttr block, int64_t loadAxis, int64_t k);

  int64_t getThreads() const {
    return axes[kRowAxis].getThreads() * axes[kReductionAxis].getThreads();
  }

  std::array<AxisTiling, 2> axes;
  int64_t loadAxis = kReductionAxis;
};

/// The part of the source that a tile takes. It may be empty, or reach past the
/// tile.
struct Window {
  IntPair first, count;
};

/// One thread's elements, as f32.
class Patch {
public:
  Patch(ImplicitLocOpBuilder &b, const Tiling &tiling, BlockAttr block);

  /// Elements outside the window repeat one at its edge, which is in their
  /// block or in none that is stored. An empty window gives zeros.
  void load(const Slice &source, const Window &window);
  /// Multiplies by the source's scales, whose K lies along `scaleKAxis`.
  void applyScales(const ScaleSlice &scales, int64_t scaleKAxis,
                   const Window &window);
  void zeroFromColumn(Int column);

  /// The amax within the tile of each row's block. Every thread must call it.
  SmallVector<Value> findAmaxes() const;

  /// Stores each row times its inverse, for a tile that starts at `origin`.
  void store(const Slice &data, IntPair origin, ValueRange inverses) const;

  /// Calls `visit(row, value)` in one thread for each of the tile's blocks
  /// along K and for every `rowsPerEntry` rows. `values` has one for each patch
  /// row.
  void forEachEntry(ValueRange values, int64_t rowsPerEntry,
                    function_ref<void(Int, Value)> visit) const;

  /// Where element `i` along `axis` lies in the tile.
  Int getPosition(int64_t axis, int64_t i) const;
  /// Where along K the patch's blocks start in the tile.
  Int getBlockStart() const;

private:
  SmallVector<Value> forEachRun(function_ref<Value(int64_t, int64_t)> fn) const;
  Int getSourceIndex(const Window &window, int64_t axis, int64_t i) const;
  /// Element `i` along `axis`, in line `line` of the other axis.
  Value &at(int64_t axis, int64_t i, int64_t line) {
    return axis == kRowAxis ? rows[i][line] : rows[line][i];
  }

  ImplicitLocOpBuilder &b;
  Tiling tiling;
  BlockAttr block;
  /// Of this thread, counted in threads.
  IntPair coordinates;
  SmallVector<SmallVector<Value>> rows;
};

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_HELPERKERNELS_PATCHES_H
