//===- EpilogueOps.h - What an epilogue may hold ----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_TRANSFORMS_EPILOGUEOPS_H
#define FP8GEMM_TRANSFORMS_EPILOGUEOPS_H

#include "mlir/IR/Operation.h"

namespace mlir::fp8gemm {

/// Whether the pipeline can lower this scalar op, with these types.
bool isLegalInEpilogue(Operation *op);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_TRANSFORMS_EPILOGUEOPS_H
