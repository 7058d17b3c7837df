# The compiler runs during the build, and the program links the runtime alone.
cmake_minimum_required(VERSION 3.20)
project(AheadOfTime LANGUAGES C)

find_package(FP8Gemm REQUIRED COMPONENTS Runtime Tools)
add_executable(linear linear.c)
target_link_libraries(linear PRIVATE FP8Gemm::Runtime)

# A GPU gets the cubin, and the simulator the PTX. Each comes with a linear.json.
set(source ${PROJECT_SOURCE_DIR}/linear.mlir)
foreach(kind cubin ptx)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${kind})
  add_custom_command(OUTPUT ${kind}/linear.${kind} ${kind}/linear.json DEPENDS ${source} VERBATIM
    COMMAND FP8Gemm::fp8-opt ${source} --target=sm_90a --emit=${kind} -o ${kind}/linear.${kind})
endforeach()
add_custom_target(kernels ALL DEPENDS cubin/linear.cubin ptx/linear.ptx)

enable_testing()
add_test(NAME linear COMMAND linear)
