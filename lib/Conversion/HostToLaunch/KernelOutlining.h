//===- KernelOutlining.h - From a kernel op to a function -------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_CONVERSION_HOSTTOLAUNCH_KERNELOUTLINING_H
#define FP8GEMM_LIB_CONVERSION_HOSTTOLAUNCH_KERNELOUTLINING_H

#include "HostToLaunch/Expression.h"
#include "fp8gemm/IR/Ops.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/SymbolTable.h"

namespace mlir::fp8gemm {

/// Moves the body of `kernel` into a function of the module `kernels`, whose
/// name starts with `prefix`. `matrices` describes the body's arguments.
/// Returns those fields of a launch that follow from the kernel itself.
FailureOr<NamedAttrList> outlineKernel(KernelOp kernel,
                                       ArrayRef<SymbolicTensor> matrices,
                                       StringRef prefix, SymbolTable &kernels);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_HOSTTOLAUNCH_KERNELOUTLINING_H
