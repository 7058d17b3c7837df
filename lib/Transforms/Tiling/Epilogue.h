//===- Epilogue.h - From the products to the result -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_TRANSFORMS_TILING_EPILOGUE_H
#define FP8GEMM_LIB_TRANSFORMS_TILING_EPILOGUE_H

#include "Tiling/TiledKernel.h"

namespace mlir::fp8gemm {

/// The steps between a kernel's products and its stores, as ops on whole tiles.
class Epilogue {
public:
  explicit Epilogue(TiledKernel &kernel)
      : kernel(kernel), op(kernel.op), b(kernel.b), axis(op.getFeatureAxis()) {}

  /// The products after the op's own epilogue: f32, unless the result is i32.
  Value applyRegion(SmallVector<Value> arguments);

  /// For rows that fit into `span`, which is a tile or a cluster's tiles.
  Value softmax(Value logits, int64_t span);
  /// For longer rows: what `fp8gemm.merge_softmax` takes, and what it gives.
  void storeStatistics(Value logits, Value maxima, Value sums);
  void storeLogits(Value logits, Value tensor);
  Value normalize(Value logits, Value maximum, Value factor);

  /// Accumulates, rounds or quantizes, and writes the op's results.
  void store(Value value);

private:
  Value splat(float constant);
  Value fillPadding(Value value, float filling, int64_t span);
  Value reduce(Reduction kind, Value value, int64_t span);
  SpanAttr getBlock(int64_t span);
  void storeBlocks(Value value, Value tensor, int64_t span);
  Value quantize(Value value);

  TiledKernel &kernel;
  MatmulOp op;
  ImplicitLocOpBuilder &b;
  /// The axis along which a softmax or a block of the result runs.
  Axis axis;
};

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_TRANSFORMS_TILING_EPILOGUE_H
