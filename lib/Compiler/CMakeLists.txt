fp8gemm_add_library(FP8GemmCompiler
  Bytecode.cpp
  CheckLimits.cpp
  Compiler.cpp
  Description.cpp
  DescriptionBounds.cpp
  EmbeddedProgram.cpp
  LowerToRuntime.cpp
  Pipeline.cpp
  Ptx.cpp
  Ptxas.cpp
  Source.cpp

  LINK FP8GemmConversion FP8GemmLinalg MLIRBuiltinToLLVMIRTranslation MLIRLLVMToLLVMIRTranslation
  MLIRBufferizationDialect MLIRMemRefDialect
  MLIRNVVMToLLVMIRTranslation MLIRParser MLIRTransforms)
