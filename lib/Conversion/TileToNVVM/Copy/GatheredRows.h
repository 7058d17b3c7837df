//===- GatheredRows.h - The ids that a warp holds ---------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_CONVERSION_TILETONVVM_COPY_GATHEREDROWS_H
#define FP8GEMM_CONVERSION_TILETONVVM_COPY_GATHEREDROWS_H

#include "Machine/Matrix.h"

namespace mlir::fp8gemm {

/// Where the `count` rows of a gathered tile lie in the source, or -1 for a row
/// of zeros. Of each 32 rows from the view's row `origin` on, a lane holds the
/// one at `getOffset()`. The loads go in front of any main loop.
SmallVector<Int> holdRowIds(ImplicitLocOpBuilder &b, const Matrix &view,
                            Int origin, int64_t count,
                            function_ref<Int()> getOffset);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_CONVERSION_TILETONVVM_COPY_GATHEREDROWS_H
