fp8gemm_add_library(FP8GemmTarget
  Candidates.cpp
  CostModel.cpp
  Defaults.cpp
  Legality.cpp
  Problem.cpp
  Resources.cpp
  Target.cpp
  Variants.cpp

  LINK FP8GemmIR)
