fp8gemm_add_library(FP8GemmConversion
  AsyncToNVVM/AllocateMemory.cpp
  AsyncToNVVM/LowerChannels.cpp
  AsyncToNVVM/LowerWarpGroups.cpp
  HelperKernels/GroupPlanKernel.cpp
  HelperKernels/LowerAlign.cpp
  HelperKernels/LowerCompress.cpp
  HelperKernels/LowerQuantizers.cpp
  HelperKernels/LowerSoftmax.cpp
  HelperKernels/PackScalesKernel.cpp
  HelperKernels/Patches.cpp
  HelperKernels/QuantizeKernels.cpp
  HelperKernels/Slices.cpp
  HostToLaunch/Expression.cpp
  HostToLaunch/KernelOutlining.cpp
  HostToLaunch/MaterializeAbi.cpp
  Machine/ConvertToNvvm.cpp
  Machine/InlinePtx.cpp
  Machine/Machine.cpp
  Machine/Quantization.cpp
  Machine/TensorMemory.cpp
  TileScheduler/GroupChecks.cpp
  TileScheduler/GroupTable.cpp
  TileScheduler/LowerTileLoop.cpp
  TileToNVVM/Copy/DeferredStores.cpp
  TileToNVVM/Copy/DirectAccesses.cpp
  TileToNVVM/Copy/OperandLoads.cpp
  TileToNVVM/Copy/ScaleLoads.cpp
  TileToNVVM/Copy/StagedReads.cpp
  TileToNVVM/Copy/StagedStores.cpp
  TileToNVVM/Copy/StagingBox.cpp
  TileToNVVM/LowerTiles.cpp
  TileToNVVM/Mma/MmaSync.cpp
  TileToNVVM/Mma/OperandTiles.cpp
  TileToNVVM/Mma/Tcgen05.cpp
  TileToNVVM/Mma/Wgmma.cpp
  TileToNVVM/Registers/Elementwise.cpp
  TileToNVVM/Registers/Quantizing.cpp
  TileToNVVM/Registers/Reductions.cpp
  TileToNVVM/Registers/SplitK.cpp

  LINK FP8GemmTransforms MLIRArithToLLVM MLIRControlFlowToLLVM MLIRMathToLLVM MLIRNVVMToLLVM
  MLIRSCFToControlFlow MLIRSCFTransforms MLIRUBToLLVM)

add_subdirectory(Linalg)
