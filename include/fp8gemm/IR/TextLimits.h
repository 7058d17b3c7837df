//===- TextLimits.h - Text that MLIR's parser can take ----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_IR_TEXTLIMITS_H
#define FP8GEMM_IR_TEXTLIMITS_H

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

namespace mlir::fp8gemm {

/// What an input may be. A whole program may be far longer than functions to
/// compile, whose limits would otherwise apply only after seconds of parsing.
enum class SourceKind : uint8_t { FunctionsToCompile, WholeProgram };

/// The end of an error that a whole program would not get.
constexpr llvm::StringLiteral kAdviceToSplit =
    ": split it, or use --fp8gemm-lower-to-runtime";

/// Refuses what would crash the parser, or exhaust its stack, memory or time.
llvm::Error checkText(llvm::StringRef text, SourceKind kind);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_IR_TEXTLIMITS_H
