//===- TextLimits.h - Caps on what MLIR's parser gets -----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_IR_TEXTLIMITS_H
#define FP8GEMM_IR_TEXTLIMITS_H

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

namespace mlir::fp8gemm {

constexpr size_t kMaxInputBytes = size_t{256} << 20;

llvm::Error checkInputSize(size_t bytes);

/// Refuses text that is too large, or whose brackets nest too deep.
llvm::Error checkText(llvm::StringRef text);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_IR_TEXTLIMITS_H
