fp8gemm_add_tool(fp8-opt fp8gemmOptMain fp8-opt.cpp Output.cpp
  LINK FP8GemmCompiler MLIRLinalgDialect MLIRMathDialect MLIRMemRefDialect MLIROptLib)
