fp8gemm_add_library(FP8GemmCompiler
  Assemble.cpp
  Compiler.cpp
  Description.cpp
  IreeScan.cpp
  Pipeline.cpp
  Ptx.cpp
  Ptxas.cpp
  SelectFunctions.cpp
  Source.cpp
  # This conversion runs the whole pipeline on each op, so it is built with it.
  ../Conversion/HostToRuntime/EmbeddedProgram.cpp
  ../Conversion/HostToRuntime/LowerToRuntime.cpp
  # The runtime says what it can load. Its archive is not installed, so this one takes its objects.
  $<TARGET_OBJECTS:FP8GemmRuntime>

  LINK FP8GemmConversion FP8GemmLinalg MLIRBuiltinToLLVMIRTranslation MLIRLLVMToLLVMIRTranslation
  MLIRBufferizationDialect MLIRMemRefDialect MLIRMLProgramDialect
  MLIRNVVMToLLVMIRTranslation MLIRParser MLIRTransforms ${CMAKE_DL_LIBS})
