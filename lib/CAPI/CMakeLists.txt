add_library(fp8gemm SHARED Runtime.cpp)
target_link_libraries(fp8gemm PRIVATE FP8GemmRuntime FP8GemmSimulator)

if(FP8GEMM_BUILD_COMPILER)
  # A target of its own, because it alone is compiled with LLVM's flags.
  add_library(FP8GemmCompilerCAPI OBJECT Compiler.cpp)
  fp8gemm_use_mlir(FP8GemmCompilerCAPI)
  target_link_libraries(FP8GemmCompilerCAPI PUBLIC FP8GemmCompiler)
  target_link_libraries(fp8gemm PRIVATE FP8GemmCompilerCAPI)
endif()

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/Exports.map)
target_link_options(fp8gemm PRIVATE "LINKER:--version-script=${exports}" LINKER:--gc-sections)
set_property(TARGET fp8gemm APPEND PROPERTY LINK_DEPENDS ${exports})
# A sanitizer's symbols come from the executable.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  target_link_options(fp8gemm PRIVATE LINKER:--no-undefined)
endif()
