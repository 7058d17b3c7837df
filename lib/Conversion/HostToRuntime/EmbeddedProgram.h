//===- EmbeddedProgram.h - Kernels in a host's module -----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_CONVERSION_HOSTTORUNTIME_EMBEDDEDPROGRAM_H
#define FP8GEMM_LIB_CONVERSION_HOSTTORUNTIME_EMBEDDEDPROGRAM_H

#include "fp8gemm/Compiler/Compiler.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"

namespace mlir::fp8gemm {

/// An `Fp8gemmEmbeddedProgram` at the end of a module, and the functions that
/// hand it to the runtime. See fp8gemm-c/Embedded.h.
class EmbeddedProgram {
public:
  /// `cubin` may be empty.
  static FailureOr<EmbeddedProgram> create(ModuleOp module, const Artifact &ptx,
                                           const Artifact &cubin,
                                           int computeCapability);

  /// Adds a function with the operands, the results and the meaning of `op`,
  /// which runs the program's function `name`.
  func::FuncOp addCaller(DestinationStyleOpInterface op, StringRef name);

private:
  explicit EmbeddedProgram(ModuleOp module) : symbols(module) {}

  LogicalResult declareEntryPoint();
  /// Adds a constant with `bytes`, and gives its address.
  Value addString(ImplicitLocOpBuilder &b, const Twine &name, StringRef bytes);

  SymbolTable symbols;
  LLVM::LLVMFuncOp entryPoint;
  LLVM::GlobalOp program;
};

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_HOSTTORUNTIME_EMBEDDEDPROGRAM_H
