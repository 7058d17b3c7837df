//===- Variables.h - State that loops carry ---------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_CONVERSION_MACHINE_VARIABLES_H
#define FP8GEMM_CONVERSION_MACHINE_VARIABLES_H

#include "fp8gemm/Transforms/Utils.h"

namespace mlir::fp8gemm {

/// A value of each thread that a pass reads and assigns in any loop or branch.
/// It is zero when the kernel starts. The pass ends with `threadVariables`.
class Variable {
public:
  Variable() = default;
  /// An i32 by default.
  explicit Variable(ImplicitLocOpBuilder &b, Type type = {});

  explicit operator bool() const { return static_cast<bool>(cell); }
  Int get(ImplicitLocOpBuilder &b) const;
  void set(ImplicitLocOpBuilder &b, Value value) const;

private:
  Value cell;
  Type type;
};

/// Puts the kernel's variables into SSA form: each becomes an `iter_arg` of the
/// loops that assign it, and a result of the branches that do. Each role starts
/// with its own copy.
LogicalResult threadVariables(KernelOp kernel);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_CONVERSION_MACHINE_VARIABLES_H
