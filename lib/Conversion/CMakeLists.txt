fp8gemm_add_library(FP8GemmConversion
  AllocateMemory.cpp
  ConvertToNvvm.cpp
  Expression.cpp
  GroupPlanKernel.cpp
  GroupTable.cpp
  InlinePtx.cpp
  KernelOutlining.cpp
  LowerAlign.cpp
  LowerChannels.cpp
  LowerCompress.cpp
  LowerQuantizers.cpp
  LowerSoftmax.cpp
  LowerTileLoop.cpp
  LowerTiles.cpp
  LowerWarpGroups.cpp
  Machine.cpp
  MaterializeAbi.cpp
  PackScalesKernel.cpp
  Patches.cpp
  Quantization.cpp
  QuantizeKernels.cpp
  Slices.cpp
  TileFetches.cpp
  TileMmas.cpp
  TileQuantization.cpp
  TileReductions.cpp
  TileRegisters.cpp
  TileScaleFetches.cpp
  TileSplitSums.cpp
  TileStagedStores.cpp
  TileStores.cpp

  LINK FP8GemmTransforms MLIRArithToLLVM MLIRControlFlowToLLVM MLIRMathToLLVM MLIRNVVMToLLVM
  MLIRSCFToControlFlow MLIRSCFTransforms MLIRUBToLLVM)
