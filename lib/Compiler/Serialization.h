//===- Serialization.h - From lowered IR to bytes ---------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_COMPILER_SERIALIZATION_H
#define FP8GEMM_LIB_COMPILER_SERIALIZATION_H

#include "fp8gemm/Compiler/Compiler.h"
#include "fp8gemm/Target/Target.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::fp8gemm {

FailureOr<std::string> translateToPtx(ModuleOp kernels, const Target &target);

/// The PTX of a lowered module.
FailureOr<Artifact> emitPtx(ModuleOp module);

/// The cubin for the `ptx` of `module`. If a kernel spills, it lowers `source`
/// again with leaner schedules, and replaces `ptx`.
FailureOr<Artifact> assemble(ModuleOp module, Artifact &ptx, ModuleOp source,
                             const CompileOptions &options);

ArrayAttr getFunctions(ModuleOp module);

/// The launch description's JSON, for the `functions` that the ABI pass
/// described and the cubin or PTX `image` that holds their kernels.
std::string writeDescription(ArrayAttr functions, const Target &target,
                             StringRef image);

/// Fails if the launcher would refuse that description for one of its limits.
LogicalResult checkDescription(ArrayAttr functions, const Target &target,
                               Location loc);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_COMPILER_SERIALIZATION_H
