# mlir-opt has MLIR's registries in libMLIR.so, so a plugin must use that and no copy of its own.
if(NOT TARGET MLIR)
  message(STATUS "There is no shared MLIR library, so the plugin is not built")
  return()
endif()

# Our archives, without the static MLIR that their targets bring along.
get_property(libraries GLOBAL PROPERTY FP8GEMM_LIBRARIES)
list(TRANSFORM libraries REPLACE "(.+)" "$<TARGET_FILE:$<TARGET_NAME:\\1>>" OUTPUT_VARIABLE archives)
add_library(FP8GemmCompilerOnSharedMLIR INTERFACE)
target_link_libraries(FP8GemmCompilerOnSharedMLIR INTERFACE
  -Wl,--start-group ${archives} -Wl,--end-group MLIR LLVM)

add_library(fp8gemm-plugin MODULE Plugin.cpp)
fp8gemm_use_mlir(fp8gemm-plugin)
add_dependencies(fp8gemm-plugin ${libraries})
set_property(SOURCE Plugin.cpp PROPERTY COMPILE_DEFINITIONS FP8GEMM_VERSION="${PROJECT_VERSION}")
target_link_libraries(fp8gemm-plugin PRIVATE FP8GemmCompilerOnSharedMLIR)
target_link_options(fp8gemm-plugin PRIVATE LINKER:--gc-sections LINKER:--exclude-libs,ALL)
