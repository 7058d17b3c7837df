fp8gemm_add_library(FP8GemmIR
  Attributes.cpp
  Dialect.cpp
  Schedule.cpp
  TextLimits.cpp
  Types.cpp
  Async/AsyncOps.cpp
  Host/BothWays.cpp
  Host/HostOps.cpp
  Machine/MachineOps.cpp
  Problem/CompressOps.cpp
  Problem/LaunchOps.cpp
  Problem/MatmulSizes.cpp
  Problem/MatmulVerifier.cpp
  Problem/MoeOps.cpp
  Problem/PackedOperands.cpp
  Problem/ProblemOps.cpp
  Problem/QuantizeOps.cpp
  Problem/ShapeInference.cpp
  Problem/SizeRelation.cpp
  Tile/MatrixOps.cpp
  Tile/RegisterOps.cpp
  Tile/TileOps.cpp

  LINK MLIRArithDialect MLIRDestinationStyleOpInterface MLIRFuncDialect MLIRGPUDialect
  MLIRLLVMDialect MLIRMathDialect)
