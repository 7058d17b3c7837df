find_package(GTest REQUIRED)
add_subdirectory(unit/Runtime)
add_subdirectory(unit/Simulator)
if(TARGET FP8GemmRun)
  add_subdirectory(unit/Run)
endif()

if(FP8GEMM_BUILD_COMPILER)
  add_subdirectory(install)
  find_program(FP8GEMM_LIT NAMES lit llvm-lit HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
  configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
  add_test(NAME lit
           COMMAND ${FP8GEMM_LIT} --verbose --show-unsupported ${CMAKE_CURRENT_BINARY_DIR})
endif()
