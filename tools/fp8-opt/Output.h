//===- Output.h - Write fp8-opt's files, and harm no other ------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_TOOLS_FP8_OPT_OUTPUT_H
#define FP8GEMM_TOOLS_FP8_OPT_OUTPUT_H

#include "fp8gemm/Compiler/Compiler.h"
#include "llvm/Support/Error.h"

namespace mlir::fp8gemm {

struct OutputFile {
  /// "-" is standard output.
  StringRef path;
  StringRef contents;
};

/// No file is replaced until all have been written in full. A link is followed,
/// and a pipe or a device is written directly.
llvm::Error writeFiles(ArrayRef<OutputFile> files);

/// Writes the image and its description, which goes beside it unless
/// `descriptionPath` is given. It writes neither if one would replace the input
/// or the other, or if the description would replace an unrelated file.
llvm::Error writeArtifact(const Artifact &artifact, StringRef inputPath,
                          StringRef imagePath, StringRef descriptionPath);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_TOOLS_FP8_OPT_OUTPUT_H
