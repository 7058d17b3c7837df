//===- QuantizeOps.h - Making a matmul's operands ---------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_IR_QUANTIZEOPS_H
#define FP8GEMM_IR_QUANTIZEOPS_H

#include "fp8gemm/IR/Ops.h"

namespace mlir::fp8gemm {

/// A word of packed scales, and a row of a swizzled tile, hold this many.
constexpr int64_t kScalesPerWord = 4;
constexpr int64_t kSwizzledTileRows = 128;
constexpr int64_t kSwizzledTileBytes = kSwizzledTileRows * kScalesPerWord;

/// The scales of a matrix, or of a stack of matrices.
struct Scales {
  TypedValue<RankedTensorType> tensor;
  BlockAttr block;
  ScaleLayout layout;

  bool arePowersOfTwo() const;
  /// The rows that share one stored entry, or `kWholeExtent`.
  int64_t getRowsPerEntry() const {
    return layout == ScaleLayout::Plain ? block.getRows() : 1;
  }
};

} // namespace mlir::fp8gemm

#define GET_OP_CLASSES
#include "fp8gemm/IR/QuantizeOps.h.inc"

#endif // FP8GEMM_IR_QUANTIZEOPS_H
