fp8gemm_add_library(FP8GemmConversion
  AsyncToNVVM/AllocateMemory.cpp
  AsyncToNVVM/Barriers.cpp
  AsyncToNVVM/LowerChannels.cpp
  AsyncToNVVM/LowerRoles.cpp
  AsyncToNVVM/LowerWarpChannels.cpp
  HostToLaunch/Expression.cpp
  HostToLaunch/KernelOutlining.cpp
  HostToLaunch/MaterializeAbi.cpp
  HostToLaunch/SizeArithmetic.cpp
  HostToLaunch/WorkspacePlan.cpp
  Machine/ConvertToNvvm.cpp
  Machine/InlinePtx.cpp
  Machine/Machine.cpp
  Machine/Matrix.cpp
  Machine/Quantization.cpp
  Machine/TensorMemory.cpp
  Machine/Variables.cpp
  TileScheduler/GroupChecks.cpp
  TileScheduler/GroupTable.cpp
  TileScheduler/LowerTileLoop.cpp
  TileScheduler/PlanGroups.cpp
  TileScheduler/SortSlots.cpp
  TileToNVVM/Copy/DeferredStores.cpp
  TileToNVVM/Copy/GatheredRows.cpp
  TileToNVVM/Copy/GlobalAccesses.cpp
  TileToNVVM/Copy/OperandLoads.cpp
  TileToNVVM/Copy/ScaleLoads.cpp
  TileToNVVM/Copy/SharedAccesses.cpp
  TileToNVVM/Copy/StagedReads.cpp
  TileToNVVM/Copy/StagedStores.cpp
  TileToNVVM/Copy/StagingBox.cpp
  TileToNVVM/LowerTiles.cpp
  TileToNVVM/Mma/MmaSync.cpp
  TileToNVVM/Mma/OperandTiles.cpp
  TileToNVVM/Mma/Tcgen05.cpp
  TileToNVVM/Mma/Wgmma.cpp
  TileToNVVM/Registers/Compressing.cpp
  TileToNVVM/Registers/Elementwise.cpp
  TileToNVVM/Registers/Quantizing.cpp
  TileToNVVM/Registers/Reductions.cpp
  TileToNVVM/Registers/SplitK.cpp
  TileToNVVM/Registers/ThreadLayout.cpp

  LINK FP8GemmTransforms MLIRAffineDialect MLIRArithToLLVM MLIRControlFlowToLLVM MLIRMathToLLVM MLIRNVVMToLLVM
  MLIRSCFToControlFlow MLIRSCFTransforms MLIRUBToLLVM)

add_subdirectory(Linalg)
