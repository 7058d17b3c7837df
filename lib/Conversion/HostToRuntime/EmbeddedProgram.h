//===- EmbeddedProgram.h - Kernels in a host's module -----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_CONVERSION_HOSTTORUNTIME_EMBEDDEDPROGRAM_H
#define FP8GEMM_LIB_CONVERSION_HOSTTORUNTIME_EMBEDDEDPROGRAM_H

#include "fp8gemm/Compiler/Compiler.h"
#include "fp8gemm/IR/LaunchOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"

namespace mlir::fp8gemm {

/// An `Fp8gemmEmbeddedProgram` at the end of a module, and the functions that
/// hand it to the runtime. See fp8gemm-c/Embedded.h.
class EmbeddedProgram {
public:
  /// `cubin` may be empty.
  static EmbeddedProgram create(ModuleOp module, const Artifact &ptx,
                                const Artifact &cubin, int computeCapability);

  /// Each replaces `op` with a call that hands the program's function `name` to
  /// the runtime.
  LogicalResult replace(DestinationStyleOpInterface op, StringRef name);
  LogicalResult replace(LaunchOp op, StringRef name);
  LogicalResult replace(WorkspaceBytesOp op, StringRef name);

private:
  explicit EmbeddedProgram(ModuleOp module) : symbols(module) {}

  /// Adds an empty function that stands for `op`, and leaves `b` in it.
  func::FuncOp addCaller(ImplicitLocOpBuilder &b, Operation *op,
                         TypeRange arguments, TypeRange results);
  /// Calls a function of Embedded.h, which takes `more` after the location.
  LogicalResult callRuntime(ImplicitLocOpBuilder &b, StringRef entryPoint,
                            Operation *op, StringRef name, ValueRange buffers,
                            ValueRange more = {});
  /// Adds a constant with `bytes`, and gives its address.
  Value addString(ImplicitLocOpBuilder &b, const Twine &name, StringRef bytes);

  SymbolTable symbols;
  LLVM::GlobalOp program;
};

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_HOSTTORUNTIME_EMBEDDEDPROGRAM_H
