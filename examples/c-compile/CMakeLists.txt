cmake_minimum_required(VERSION 3.20)
project(Compile LANGUAGES C)

find_package(FP8Gemm REQUIRED COMPONENTS CAPI)
add_executable(compile compile.c)
target_link_libraries(compile PRIVATE FP8Gemm::CAPI)

enable_testing()
add_test(NAME compile COMMAND compile)
