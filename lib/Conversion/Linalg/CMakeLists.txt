fp8gemm_add_library(FP8GemmLinalg
  EpilogueBuilder.cpp
  Equivalence.cpp
  Factors.cpp
  FuseEpilogue.cpp
  Fusion.cpp
  Hints.cpp
  LowerMatmul.cpp
  LowerMoe.cpp
  LowerOperands.cpp
  LowerToLinalg.cpp
  Lowering.cpp
  MatrixView.cpp
  Outlining.cpp
  RaiseLinalg.cpp
  Rewriting.cpp
  Terms.cpp
  ViewTransposes.cpp

  LINK FP8GemmTransforms MLIRAsmParser MLIRFuncDialect MLIRLinalgDialect MLIRParser)
