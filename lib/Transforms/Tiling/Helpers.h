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

SmallVector<Value> emitTileProgram(ImplicitLocOpBuilder &b, QuantizeOp op);
SmallVector<Value> emitTileProgram(ImplicitLocOpBuilder &b,
                                   QuantizeBothWaysOp op);
SmallVector<Value> emitTileProgram(ImplicitLocOpBuilder &b, PackScalesOp op);
SmallVector<Value> emitTileProgram(ImplicitLocOpBuilder &b, CompressOp op);
SmallVector<Value> emitTileProgram(ImplicitLocOpBuilder &b, AlignOp op);
SmallVector<Value> emitTileProgram(ImplicitLocOpBuilder &b, DequantizeOp op);
SmallVector<Value> emitTileProgram(ImplicitLocOpBuilder &b, FoldScalesOp op);
SmallVector<Value> emitTileProgram(ImplicitLocOpBuilder &b, MapOp op);
SmallVector<Value> emitTileProgram(ImplicitLocOpBuilder &b, QuantizeSlotsOp op);
SmallVector<Value> emitTileProgram(ImplicitLocOpBuilder &b, CombineOp op);

/// Plans the windows in which the groups of `source`'s rows become the padded
/// columns of `transposed`, and a few `spare` ones.
PlanGroupsOp emitWindows(ImplicitLocOpBuilder &b, Value source,
                         Grouping grouping, Value groups, Value transposed,
                         Value paddedCounts, int64_t spare);
/// In a kernel, the first row and the count of the window at a padded row.
IntPair readWindow(ImplicitLocOpBuilder &b, Value windows, Int paddedRow);

/// Sums the rows of `partials` into the single one of `init`. With padded
/// `counts`, each group has a partial for every 128, and its own row of `init`.
Value emitSums(ImplicitLocOpBuilder &b, Value partials, Value counts,
               Value init);

/// `maxima` and `sums` have a row for each tile of a softmax, with its largest
/// logit and its sum of exp(logit - largest). The results have one row, such
/// that the softmax is exp(logit - first) * second.
SmallVector<Value> emitSoftmaxMerge(ImplicitLocOpBuilder &b, Value maxima,
                                    Value sums);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_TRANSFORMS_TILING_HELPERS_H
