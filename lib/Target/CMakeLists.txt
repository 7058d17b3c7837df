fp8gemm_add_library(FP8GemmTarget
  Target.cpp

  LINK FP8GemmIR)
