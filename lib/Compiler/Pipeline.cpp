//===- Pipeline.cpp - All passes, in order --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Compiler/Pipeline.h"

#include "fp8gemm/Compiler/Passes.h"
#include "fp8gemm/Conversion/Linalg/Passes.h"
#include "fp8gemm/Conversion/Passes.h"

using namespace mlir;

void fp8gemm::buildRaisingPipeline(OpPassManager &pm) {
  pm.addPass(createRaiseLinalgPass());
  pm.addPass(createFuseEpiloguePass());
  pm.addPass(createMapElementwisePass());
}

void fp8gemm::buildLoweringPipeline(OpPassManager &pm,
                                    const PipelineOptions &options) {
  // The problem.
  pm.addPass(createSetTargetPass({options.target}));
  buildRaisingPipeline(pm);
  pm.addPass(createSelectFunctionsPass({llvm::to_vector(options.functions)}));
  pm.addPass(createAssignBuffersPass());
  pm.addPass(createExpandMoePass(
      {options.smCount, options.onlyM, options.explainSchedule}));
  pm.addPass(createNormalizePass());
  pm.addPass(createExpandMathPass());
  pm.addPass(createSelectSchedulePass(
      {options.smCount, options.onlyM, options.explainSchedule}));
  pm.addPass(createPrepareOperandsPass({options.smCount}));
  pm.addPass(createSwapOperandsPass());

  // Tiles.
  pm.addPass(createTilePass());
  pm.addPass(createTileHelpersPass());
  pm.addPass(createPlaceScalesPass());
  // Gated products share the scales of A.
  pm.addPass(createKernelCsePass());
  pm.addPass(createSelectCopiesPass());

  // Roles.
  pm.addPass(createSpecializeWarpsPass());
  pm.addPass(createOffloadMmasPass());
  pm.addPass(createSplitFragmentsPass());
  // Fragments side by side share their rows of A.
  pm.addPass(createKernelCsePass());
  pm.addPass(createPipelinePass());
  pm.addPass(createStartEarlyPass());

  // The machine.
  pm.addPass(createLowerTileLoopPass());
  pm.addPass(createLowerChannelsPass());
  pm.addPass(createLowerTilesPass());
  pm.addPass(createLowerWarpChannelsPass());
  pm.addPass(createLowerRolesPass());
  pm.addPass(createAllocateMemoryPass());
  pm.addPass(createKernelCsePass());
  pm.addPass(createMaterializeAbiPass());
  pm.addPass(createConvertToNvvmPass());
}

void fp8gemm::registerPassesAndPipeline() {
  registerLinalgPasses();
  registerTransformsPasses();
  registerConversionPasses();
  registerCompilerPasses();
  PassPipelineRegistration<PipelineOptions>( // NOLINT(bugprone-unused-raii): it
                                             // registers.
      "fp8gemm-lower-to-nvvm",
      "Lower matmuls to NVVM kernels and a launch description",
      buildLoweringPipeline);
}
