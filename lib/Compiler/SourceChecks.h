//===- SourceChecks.h - What stands before MLIR's readers -------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_COMPILER_SOURCECHECKS_H
#define FP8GEMM_LIB_COMPILER_SOURCECHECKS_H

#include "fp8gemm/Compiler/Source.h"
#include "llvm/Support/FileSystem.h"

namespace mlir::fp8gemm {

/// All of `file`. It reads no further than the limit on an input's size.
llvm::Expected<SmallVector<char, 0>> readWithinLimit(llvm::sys::fs::file_t file,
                                                     StringRef name);

/// The text of `bytecode`, in the generic form and not yet verified. Damage or
/// deep nesting can crash or hang MLIR's reader, so a forked process runs it.
llvm::Expected<SmallVector<char, 0>>
convertBytecode(StringRef bytecode, const DialectRegistry &registry);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_COMPILER_SOURCECHECKS_H
