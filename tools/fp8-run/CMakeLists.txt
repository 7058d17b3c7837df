find_package(Threads REQUIRED)

# The data, the reference and the timing, which know nothing of MLIR or the compiler.
add_library(FP8GemmRun STATIC Comparison.cpp Epilogue.cpp Execution.cpp Groups.cpp Indexing.cpp
  Layer.cpp Numbers.cpp Reference.cpp ScalarProgram.cpp Sparsity.cpp Workload.cpp)
target_include_directories(FP8GemmRun INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(FP8GemmRun PUBLIC FP8GemmRuntime PRIVATE Threads::Threads)

fp8gemm_add_tool(fp8-run fp8gemmRunMain fp8-run.cpp Chain.cpp Conversion.cpp
  ConversionReference.cpp ReadRegion.cpp ReadWorkload.cpp Runner.cpp Values.cpp Work.cpp
  LINK FP8GemmCompiler FP8GemmRun FP8GemmSimulator MLIRParser)
