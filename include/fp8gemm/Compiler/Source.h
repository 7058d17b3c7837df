//===- Source.h - Input on its way to MLIR's parser -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_COMPILER_SOURCE_H
#define FP8GEMM_COMPILER_SOURCE_H

#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir::fp8gemm {

/// A copy of `input`, which is text or bytecode, that the parser can take: it
/// is aligned, ends in a zero and has no byte-order mark. Refuses input that is
/// too large, and text that nests too deep.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
prepareSource(llvm::MemoryBufferRef input);

/// The same for a file, or for standard input if `path` is "-". It reads no
/// further than the limit, so a pipe may be endless.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
readSource(llvm::StringRef path);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_COMPILER_SOURCE_H
