fp8gemm_add_library(FP8GemmCompiler
  Compiler.cpp
  Description.cpp
  Pipeline.cpp
  Ptx.cpp
  Ptxas.cpp

  LINK FP8GemmConversion MLIRBuiltinToLLVMIRTranslation MLIRLLVMToLLVMIRTranslation
  MLIRNVVMToLLVMIRTranslation MLIRParser MLIRTransforms)
