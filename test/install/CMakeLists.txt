# Two of the examples need the plugin or mlir-runner, which come with a shared MLIR.
if(TARGET fp8gemm-plugin)
  add_test(NAME installed-examples
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-examples.sh ${PROJECT_BINARY_DIR}
            -G ${CMAKE_GENERATOR} -DCMAKE_PROGRAM_PATH=${LLVM_TOOLS_BINARY_DIR}
            -DCMAKE_C_COMPILER=${CMAKE_C_COMPILER} -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}
            "-DCMAKE_C_FLAGS=${CMAKE_C_FLAGS}" "-DCMAKE_CXX_FLAGS=${CMAKE_CXX_FLAGS}"
            "-DCMAKE_EXE_LINKER_FLAGS=${CMAKE_EXE_LINKER_FLAGS}")
endif()
