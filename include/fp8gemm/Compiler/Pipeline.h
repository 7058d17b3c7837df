//===- Pipeline.h - All passes, in order ------------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_COMPILER_PIPELINE_H
#define FP8GEMM_COMPILER_PIPELINE_H

#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassOptions.h"

namespace mlir::fp8gemm {

struct PipelineOptions : PassPipelineOptions<PipelineOptions> {
  Option<std::string> target{*this, "target",
                             llvm::cl::desc("The chip, such as sm_90a or 9.0")};
  Option<int64_t> smCount{*this, "sm-count",
                          llvm::cl::desc("The SMs that the cost model assumes"),
                          llvm::cl::init(0)};
  Option<int64_t> onlyM{
      *this, "only-m",
      llvm::cl::desc("Keep only the variant that serves this M"),
      llvm::cl::init(0)};
  Option<bool> explainSchedule{
      *this, "explain-schedule",
      llvm::cl::desc("Say in a remark what was picked and why"),
      llvm::cl::init(false)};
  ListOption<std::string> functions{
      *this, "functions",
      llvm::cl::desc("The functions to compile (default: all)")};
};

/// The start of the lowering pipeline: from linalg to matmuls that read the
/// function's arguments in place.
void buildRaisingPipeline(OpPassManager &pm);

/// Lowers the functions to NVVM kernels and a launch description, in the nested
/// module `@fp8gemm_kernels`.
void buildLoweringPipeline(OpPassManager &pm, const PipelineOptions &options);

/// Registers each pass, and the pipeline as `fp8gemm-lower-to-nvvm`.
void registerPassesAndPipeline();

} // namespace mlir::fp8gemm

#endif // FP8GEMM_COMPILER_PIPELINE_H
