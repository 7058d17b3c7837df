//===- Compiler.h - From a module to a loadable image -----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_COMPILER_COMPILER_H
#define FP8GEMM_COMPILER_COMPILER_H

#include "fp8gemm/IR/Dialect.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"

#include <string>
#include <vector>

namespace mlir::fp8gemm {

enum class ImageKind : uint8_t { Cubin, Ptx };

struct CompileOptions {
  /// Empty for the default target.
  std::string target;
  ImageKind imageKind = ImageKind::Cubin;
  /// The SM count that the cost model assumes; 0 for the target's usual one.
  int smCount = 0;
  /// If positive, a dynamic M gets only the variant that serves this M.
  int64_t onlyM = 0;
  /// The path of ptxas; empty to search for it.
  std::string ptxas;
  bool explainSchedule = false;
  /// The functions to compile; empty for all.
  std::vector<std::string> functions;
};

struct Artifact {
  /// A cubin or PTX text.
  std::string image;
  /// The launch description, in JSON.
  std::string description;
};

/// Registers all that parsing and compiling a module takes.
void registerCompilerDialects(DialectRegistry &registry);

/// Lets a tool that lacks IREE's dialects read what IREE makes of `ragged_dot`.
void registerIreeScan(DialectRegistry &registry);

/// The first half of `compile`.
void addLoweringPasses(OpPassManager &pm, const CompileOptions &options);
/// The second half of `compile`. `source` is a copy of the module from before
/// the first, which it lowers again if ptxas spills registers.
FailureOr<Artifact> serialize(ModuleOp module, ModuleOp source,
                              const CompileOptions &options);

/// Lowers `module` in place and serializes its kernels. Failures are reported
/// as diagnostics.
FailureOr<Artifact> compile(ModuleOp module, const CompileOptions &options);

/// Lowers `module` in place until its schedules are picked. Gives the ranges
/// that each variant of its first dynamic M serves.
FailureOr<SmallVector<SizeRanges>>
findVariantRanges(ModuleOp module, const CompileOptions &options);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_COMPILER_COMPILER_H
