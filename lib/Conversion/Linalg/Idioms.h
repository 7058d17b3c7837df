//===- Idioms.h - Softmax and quantizers, as frameworks write them --*- C++
//-*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_CONVERSION_LINALG_IDIOMS_H
#define FP8GEMM_CONVERSION_LINALG_IDIOMS_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::fp8gemm {

/// Replaces reductions and the elementwise ops around them with
/// `linalg.softmax` or `fp8gemm.quantize`, where that is what they compute.
void raiseIdioms(ModuleOp module);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_CONVERSION_LINALG_IDIOMS_H
