add_library(FP8GemmRuntimeCAPI OBJECT Embedded.cpp OlderGlibc.cpp Runtime.cpp)
target_link_libraries(FP8GemmRuntimeCAPI PUBLIC FP8GemmRuntime FP8GemmSimulator)

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/Exports.map)
foreach(library fp8gemm fp8gemm-runtime)
  add_library(${library} SHARED)
  target_link_libraries(${library} PRIVATE FP8GemmRuntimeCAPI)
  target_link_options(${library} PRIVATE "LINKER:--version-script=${exports}" LINKER:--gc-sections)
  set_property(TARGET ${library} APPEND PROPERTY LINK_DEPENDS ${exports})
  # A sanitizer's symbols come from the executable. With its own libstdc++, a library loads on
  # older systems.
  if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
    target_link_options(${library} PRIVATE LINKER:--no-undefined -static-libstdc++)
  endif()
endforeach()

target_sources(fp8gemm PRIVATE Python.cpp PythonArguments.cpp PythonPlan.cpp Xla.cpp)

if(FP8GEMM_BUILD_COMPILER)
  # A target of its own, because it alone is compiled with LLVM's flags.
  add_library(FP8GemmCompilerCAPI OBJECT Compiler.cpp)
  fp8gemm_use_mlir(FP8GemmCompilerCAPI)
  target_link_libraries(FP8GemmCompilerCAPI PUBLIC FP8GemmCompiler)
  target_link_libraries(fp8gemm PRIVATE FP8GemmCompilerCAPI)
endif()
