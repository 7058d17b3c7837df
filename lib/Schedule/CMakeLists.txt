fp8gemm_add_library(FP8GemmSchedule
  Candidates.cpp
  CostModel.cpp
  Defaults.cpp
  Layer.cpp
  Legality.cpp
  Plan.cpp
  Problem.cpp
  Resources.cpp
  Variants.cpp

  LINK FP8GemmTarget MLIRTensorDialect)
