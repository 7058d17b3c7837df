fp8gemm_add_library(FP8GemmIR
  CompressOps.cpp
  Dialect.cpp
  HostOps.cpp
  MachineOps.cpp
  MatmulSizes.cpp
  MatmulVerifier.cpp
  ProblemOps.cpp
  QuantizeOps.cpp
  Schedule.cpp
  SizeRelation.cpp
  TextLimits.cpp
  TileOps.cpp
  WarpGroupOps.cpp

  LINK MLIRArithDialect MLIRDestinationStyleOpInterface MLIRLLVMDialect MLIRMathDialect)
