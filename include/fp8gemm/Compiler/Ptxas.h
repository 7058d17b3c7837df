//===- Ptxas.h - NVIDIA's assembler -----------------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_COMPILER_PTXAS_H
#define FP8GEMM_COMPILER_PTXAS_H

#include "fp8gemm/Target/Target.h"
#include "llvm/Support/Error.h"

#include <string>

namespace mlir::fp8gemm {

/// A ptxas that is new enough for a target. Failures are reported at `loc`.
class Ptxas {
public:
  /// Takes `path` if it is not empty, with a warning if this machine's driver
  /// would not load its cubins. Otherwise looks for one that fits that driver
  /// in CUDA_HOME, on PATH, in NVIDIA's Python wheels and in /usr/local/cuda.
  static FailureOr<Ptxas> find(StringRef path, const Target &target,
                               Location loc);

  /// Its path and version.
  std::string getIdentity() const { return path + "\n" + release; }

  struct Assembly {
    std::string cubin;
    /// What ptxas has said of spills and of serialized MMAs, which are right
    /// but slow.
    SmallVector<std::string> complaints;
    /// The names of the kernels that spill, each with the bytes of its frame.
    SmallVector<std::pair<std::string, int64_t>> spilling;
  };
  FailureOr<Assembly> assemble(StringRef ptx, Location loc) const;

private:
  static llvm::Expected<Ptxas> open(StringRef path, const Target &target);

  std::string path;
  /// As ptxas prints it, and as major * 10 + minor.
  std::string release;
  int version = 0;
  const Target *target = nullptr;
};

} // namespace mlir::fp8gemm

#endif // FP8GEMM_COMPILER_PTXAS_H
