//===- MoeMatmuls.h - The two matmuls of a layer of experts -----*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_TRANSFORMS_MOEMATMULS_H
#define FP8GEMM_TRANSFORMS_MOEMATMULS_H

#include "fp8gemm/IR/MoeOps.h"

namespace mlir::fp8gemm {

/// Builds the matmuls for rows that `groups` assigns to experts. A result is a
/// destination, and then that of its scales if it is quantized.
class MoeMatmuls {
public:
  MoeMatmuls(ImplicitLocOpBuilder &b, MoeOp op, Grouping grouping, Value groups)
      : b(b), op(op), grouping(grouping), groups(groups) {}

  /// Applies the activation. Row i is row `tokens[i]` of `x`, or row i if
  /// `tokens` is null.
  MatmulOp buildGateUp(const MatmulOperand &x, Value tokens, ValueRange result);
  MatmulOp buildDown(const MatmulOperand &hidden, Value result);

  /// The block in which activations are quantized.
  static BlockAttr getActivationBlock(MLIRContext *context) {
    return BlockAttr::get(context, 1, 128);
  }
  /// The data and any scales that a quantizer or a matmul has written.
  static MatmulOperand asOperand(ValueRange results);

private:
  MatmulOp build(const MatmulOperand &rows, const MatmulOperand &weights,
                 ArrayRef<int64_t> shape, ValueRange inputs, ValueRange result);
  Value makeStatic(Value tensor, ArrayRef<int64_t> shape);
  SmallVector<Value> splitBias(Value bias, int64_t parts, int64_t columns);

  ImplicitLocOpBuilder &b;
  MoeOp op;
  Grouping grouping;
  Value groups;
};

} // namespace mlir::fp8gemm

#endif // FP8GEMM_TRANSFORMS_MOEMATMULS_H
