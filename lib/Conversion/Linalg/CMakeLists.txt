fp8gemm_add_library(FP8GemmLinalg
  EpilogueBuilder.cpp
  Equivalence.cpp
  Factors.cpp
  FuseEpilogue.cpp
  Fusion.cpp
  Hints.cpp
  Idioms.cpp
  LowerMatmul.cpp
  LowerMoe.cpp
  LowerOperands.cpp
  LowerToLinalg.cpp
  Lowering.cpp
  MapElementwise.cpp
  MatrixView.cpp
  Outlining.cpp
  Ragged.cpp
  RaiseLinalg.cpp
  Rewriting.cpp
  ScalarBuilder.cpp
  Terms.cpp

  LINK FP8GemmTransforms MLIRAsmParser MLIRFuncDialect MLIRLinalgDialect MLIRParser)
