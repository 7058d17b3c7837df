//===- TiledKernel.h - The tile loop and main loop of a matmul --*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_TRANSFORMS_TILING_TILEDKERNEL_H
#define FP8GEMM_LIB_TRANSFORMS_TILING_TILEDKERNEL_H

#include "fp8gemm/IR/QuantizeOps.h"
#include "fp8gemm/Transforms/Utils.h"

namespace mlir::fp8gemm {

/// A kernel under construction, which goes through the result of a matmul tile
/// by tile. Its builder stands at the end of the tile loop.
class TiledKernel {
public:
  /// The kernel goes in front of `op`. It reads `extraInputs` beside the op's
  /// own inputs, and writes `inits`, which are oriented as the op's result is.
  TiledKernel(MatmulOp op, MmaAttr mma, PlanAttr plan, StringRef label,
              ValueRange extraInputs, ValueRange inits);

  /// Builds the main loop. It gives one product, or with gating two, which hold
  /// i32 if the op sums integers, else f32.
  SmallVector<Value> multiply();
  /// `inits` after the kernel has run.
  SmallVector<Value> getResults();

  RankedTensorType getTileType(Type element) const;
  int64_t getTileSize(Axis axis) const {
    return axis == Axis::Rows ? schedule.tileM : schedule.tileN;
  }
  /// The tile's first row or column, and the result's size.
  Int getOrigin(Axis axis);
  Int getExtent(Axis axis);

  /// The tile's part of a tensor or a number that broadcasts against the
  /// result, as f32.
  Value read(Value tensor);
  /// Asks into L2 the tile of each matrix that has been read.
  void prefetchInputs();
  /// The matrix through which the tile writes one of the inits.
  Value getDestination(Value init);
  /// Has the kernel clear the inits' rows of no group.
  void zeroPadding();

  MatmulOp op;
  ImplicitLocOpBuilder b;

private:
  Value getArgument(Value tensor);
  Value getView(Value tensor);
  void buildTileLoop();
  bool isGathered(Axis axis) {
    return axis == op.getTokenAxis() && op.getGather();
  }
  bool isFused(Axis axis) { return axis == op.getFeatureAxis() && quantizer; }
  Value selectRows(Value matrix, Axis axis, Value ids);
  Value getScaleView(const MatmulOperand &operand, Axis axis);
  Value load(const MatmulOperand &operand, Axis axis, Value row, Value k);

  Value convert(Value tile);
  std::pair<Value, Value> quantize(Value tile);
  Value readVector(function_ref<Value()> column, Axis axis, Value first,
                   bool isScalar);
  Value applyGlobalScale(Value product, Axis axis, Value first);

  Schedule schedule;
  MmaAttr mma;
  /// Of the weights, if the kernel does its work; else null.
  QuantizeOp quantizer;
  SmallVector<Value> inits;
  KernelOp kernel;
  ForEachTileOp tiles;
  scf::ForOp mainLoop;
  /// By which `convert` has made A too small.
  int64_t divisor = 1;
};

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_TRANSFORMS_TILING_TILEDKERNEL_H
