//===- Source.h - Input on its way to MLIR's parser -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_COMPILER_SOURCE_H
#define FP8GEMM_COMPILER_SOURCE_H

#include "fp8gemm/IR/TextLimits.h"
#include "mlir/IR/DialectRegistry.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir::fp8gemm {

/// A copy of the functions in `input` that the parser can take: it ends in a
/// zero and has no byte-order mark. Refuses bytecode, and text that is too
/// large or too deeply nested.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
prepareSource(llvm::MemoryBufferRef input);

/// The same for a file, or for standard input if `path` is "-". It reads no
/// further than the limit, so a pipe may be endless. It turns bytecode into
/// text by forking, so call it before starting a thread.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
readSource(llvm::StringRef path, SourceKind kind,
           const DialectRegistry &registry);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_COMPILER_SOURCE_H
