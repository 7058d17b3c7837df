fp8gemm_add_library(FP8GemmTransforms
  KernelCse.cpp
  Utils.cpp
  Pipelining/BufferedReads.cpp
  Pipelining/Pipeline.cpp
  Pipelining/StartEarly.cpp
  Pipelining/StoreBuffers.cpp
  Problem/ExpandMath.cpp
  Problem/Normalize.cpp
  Problem/SelectSchedule.cpp
  Problem/SetTarget.cpp
  Problem/SwapOperands.cpp
  Tiling/Epilogue.cpp
  Tiling/PlaceScales.cpp
  Tiling/Quantize.cpp
  Tiling/Repacking.cpp
  Tiling/SelectCopies.cpp
  Tiling/SoftmaxMerge.cpp
  Tiling/Tile.cpp
  Tiling/TileBuilders.cpp
  Tiling/TileHelpers.cpp
  Tiling/TiledKernel.cpp
  Warps/OffloadMmas.cpp
  Warps/SpecializeWarps.cpp
  Warps/SplitFragments.cpp

  LINK FP8GemmSchedule MLIRControlFlowDialect MLIRMathTransforms MLIRPass MLIRSCFUtils MLIRTensorDialect MLIRTransforms)
