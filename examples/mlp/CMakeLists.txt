# Lowers mlp.mlir with the stock mlir-opt and the plugin. `ctest` runs it under mlir-runner.
cmake_minimum_required(VERSION 3.20)
project(Mlp LANGUAGES C)

find_package(FP8Gemm REQUIRED COMPONENTS Runtime Tools)
find_program(MLIR_OPT NAMES mlir-opt-22 mlir-opt REQUIRED)
find_program(MLIR_RUNNER NAMES mlir-runner-22 mlir-runner REQUIRED)
set(LOWERING_OPTIONS "target=sm_90a" CACHE STRING "The options of fp8gemm-lower-to-runtime")

set(source ${PROJECT_SOURCE_DIR}/mlp.mlir)
file(STRINGS upstream-passes.txt upstream_passes)
add_custom_command(OUTPUT calls.mlir lowered.mlir DEPENDS ${source} VERBATIM
  COMMAND ${MLIR_OPT} ${source} -o calls.mlir --load-dialect-plugin=$<TARGET_FILE:FP8Gemm::Plugin>
          "--pass-pipeline=builtin.module(fp8gemm-lower-to-runtime{${LOWERING_OPTIONS}})"
  COMMAND ${MLIR_OPT} calls.mlir -o lowered.mlir ${upstream_passes})
add_custom_target(lowered ALL DEPENDS lowered.mlir)

enable_testing()
add_test(NAME mlp COMMAND ${MLIR_RUNNER} lowered.mlir --entry-point-result=i32
                          --shared-libs=$<TARGET_FILE:FP8Gemm::Runtime>)
