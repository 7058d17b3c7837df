//===- Runner.h - Compile a function, run it and check it -------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_TOOLS_FP8_RUN_RUNNER_H
#define FP8GEMM_TOOLS_FP8_RUN_RUNNER_H

#include "Work.h"
#include "fp8gemm/Compiler/Compiler.h"
#include "fp8gemm/Runtime/CudaDevice.h"
#include "fp8gemm/Runtime/Program.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace fp8gemm::run {

llvm::LogicalResult reportError(const llvm::Twine &message);
llvm::LogicalResult report(const runtime::Status &status);

/// A function on a device, and the data of one call.
struct Call {
  std::unique_ptr<runtime::Program> program;
  const runtime::Function *function = nullptr;
  std::vector<Matrix> arguments;
  /// The arguments that the call writes, and what they hold after it.
  std::vector<size_t> outputIndices;
  std::vector<Matrix> outputs;
};

/// Each step reports its own failure.
struct Runner {
  /// Refuses work that would take the device too long.
  llvm::LogicalResult admit(mlir::func::FuncOp function,
                            const Work &work) const;
  /// Compiles a function alone, and unless `m` is 0 only the variant for it.
  llvm::LogicalResult load(mlir::func::FuncOp function, int64_t m,
                           Call &call) const;
  /// Loads the function of one op, and fills its arguments with random data.
  llvm::LogicalResult prepare(mlir::func::FuncOp function, const Work &work,
                              Call &call) const;
  llvm::LogicalResult execute(Call &call) const;
  /// Executes a prepared call, and compares its outputs with the reference.
  llvm::LogicalResult verify(const Work &work, Call &call) const;
  /// Gives 0 on the simulator, whose time says nothing about a GPU's.
  llvm::FailureOr<double> time(const Call &call) const;
  /// Ends the line that names a function.
  void printDevice() const;

  std::shared_ptr<runtime::Device> device;
  /// The same device, or null if it is the simulator.
  std::shared_ptr<runtime::CudaDevice> gpu;
  mlir::fp8gemm::CompileOptions options;
  uint64_t seed = 0;
};

} // namespace fp8gemm::run

#endif // FP8GEMM_TOOLS_FP8_RUN_RUNNER_H
