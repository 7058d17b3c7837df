//===- Helpers.h - The tile programs beside the matmul ----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_TRANSFORMS_TILING_HELPERS_H
#define FP8GEMM_TRANSFORMS_TILING_HELPERS_H

#include "Tiling/TileBuilders.h"
#include "fp8gemm/IR/CompressOps.h"
#include "fp8gemm/IR/QuantizeOps.h"

namespace mlir::fp8gemm {

// Each of these emits kernels at `b`, and returns the tensors that they write.

/// The results of any twin follow those of `op`.
SmallVector<Value> emitTileProgram(ImplicitLocOpBuilder &b, QuantizeOp op,
                                   QuantizeOp twin = nullptr);
SmallVector<Value> emitTileProgram(ImplicitLocOpBuilder &b, PackScalesOp op);
SmallVector<Value> emitTileProgram(ImplicitLocOpBuilder &b, CompressOp op);
SmallVector<Value> emitTileProgram(ImplicitLocOpBuilder &b, AlignOp op);
SmallVector<Value> emitTileProgram(ImplicitLocOpBuilder &b, DequantizeOp op);
SmallVector<Value> emitTileProgram(ImplicitLocOpBuilder &b, FoldScalesOp op);
SmallVector<Value> emitTileProgram(ImplicitLocOpBuilder &b, MapOp op);
SmallVector<Value> emitTileProgram(ImplicitLocOpBuilder &b, QuantizeSlotsOp op);
SmallVector<Value> emitTileProgram(ImplicitLocOpBuilder &b, CombineOp op);

/// Whether the kernel of `transposing` can do the work of `op` too.
bool isTwin(QuantizeOp transposing, QuantizeOp op);

/// `maxima` and `sums` have a row for each tile of a softmax, with its largest
/// logit and its sum of exp(logit - largest). The results have one row, such
/// that the softmax is exp(logit - first) * second.
SmallVector<Value> emitSoftmaxMerge(ImplicitLocOpBuilder &b, Value maxima,
                                    Value sums);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_TRANSFORMS_TILING_HELPERS_H
