//===- RowScaleWindow.h - Rows' scales for several steps --------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_CONVERSION_TILETONVVM_COPY_ROWSCALEWINDOW_H
#define FP8GEMM_CONVERSION_TILETONVVM_COPY_ROWSCALEWINDOW_H

#include "TileToNVVM/TilePatterns.h"

namespace mlir::fp8gemm {

/// For a load by `window` of a scale for each row. Of each 32 rows, a lane gets
/// this step's scale of one, as f32.
SmallVector<Value> readRowScaleWindow(ImplicitLocOpBuilder &b,
                                      AsyncLoadScalesOp op);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_CONVERSION_TILETONVVM_COPY_ROWSCALEWINDOW_H
