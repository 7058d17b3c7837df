//===- Ptxas.h - NVIDIA's assembler -----------------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_COMPILER_PTXAS_H
#define FP8GEMM_COMPILER_PTXAS_H

#include "fp8gemm/Target/Target.h"

#include <string>

namespace mlir::fp8gemm {

/// A ptxas that is new enough for a target. Failures are reported at `loc`.
class Ptxas {
public:
  /// Takes `path` if it is not empty. Otherwise looks in CUDA_HOME, on PATH,
  /// in NVIDIA's Python wheel and in /usr/local/cuda, in this order.
  static FailureOr<Ptxas> find(StringRef path, const Target &target,
                               Location loc);

  /// Its path and version.
  std::string getIdentity() const { return path + "\n" + version; }

  /// Warns of spills and of serialized MMAs, which are right but slow.
  FailureOr<std::string> assemble(StringRef ptx, Location loc) const;

private:
  std::string path;
  std::string version;
  const Target *target = nullptr;
};

} // namespace mlir::fp8gemm

#endif // FP8GEMM_COMPILER_PTXAS_H
