fp8gemm_add_library(FP8GemmTransforms
  Normalize.cpp
  Pipeline.cpp
  PlaceScales.cpp
  SelectSchedule.cpp
  SetTarget.cpp
  SpecializeWarps.cpp
  SplitFragments.cpp
  SwapOperands.cpp
  Tile.cpp
  Utils.cpp

  LINK FP8GemmTarget MLIRControlFlowDialect MLIRPass MLIRSCFUtils MLIRTensorDialect)
