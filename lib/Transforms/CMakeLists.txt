fp8gemm_add_library(FP8GemmTransforms
  BufferedReads.cpp
  Epilogue.cpp
  ExpandMath.cpp
  KernelCse.cpp
  Normalize.cpp
  OffloadMmas.cpp
  Pipeline.cpp
  PlaceScales.cpp
  SelectSchedule.cpp
  SetTarget.cpp
  SpecializeWarps.cpp
  SplitFragments.cpp
  StartEarly.cpp
  StoreBuffers.cpp
  SwapOperands.cpp
  Tile.cpp
  TiledKernel.cpp
  Utils.cpp

  LINK FP8GemmTarget MLIRControlFlowDialect MLIRMathTransforms MLIRPass MLIRSCFUtils MLIRTensorDialect MLIRTransforms)
