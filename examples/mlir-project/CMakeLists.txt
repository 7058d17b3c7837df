# A compiler of your own that has fp8gemm's dialect and passes. `ctest` runs what it makes.
cmake_minimum_required(VERSION 3.20)
project(MlirProject LANGUAGES C CXX)

find_package(FP8Gemm REQUIRED COMPONENTS MLIR Runtime)
add_executable(my-opt my-opt.cpp)
option(SHARED_MLIR "Link libMLIR.so instead of MLIR's static libraries" OFF)
if(SHARED_MLIR)
  target_link_libraries(my-opt PRIVATE FP8Gemm::CompilerOnSharedMLIR)
else()
  target_link_libraries(my-opt PRIVATE FP8Gemm::Compiler MLIROptLib)
endif()
if(NOT LLVM_ENABLE_RTTI)
  target_compile_options(my-opt PRIVATE -fno-rtti)
endif()

find_program(MLIR_OPT mlir-opt HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
find_program(MLIR_RUNNER mlir-runner HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
set(source ${PROJECT_SOURCE_DIR}/product.mlir)
add_custom_command(OUTPUT calls.mlir lowered.mlir DEPENDS my-opt ${source} VERBATIM
  COMMAND my-opt ${source} -o calls.mlir --my-pipeline
  COMMAND ${MLIR_OPT} calls.mlir -o lowered.mlir --one-shot-bufferize=bufferize-function-boundaries
          --canonicalize --expand-strided-metadata --convert-to-llvm --reconcile-unrealized-casts)
add_custom_target(lowered ALL DEPENDS lowered.mlir)

enable_testing()
add_test(NAME product COMMAND ${MLIR_RUNNER} lowered.mlir --entry-point-result=void
                              --shared-libs=$<TARGET_FILE:FP8Gemm::Runtime>)
