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
  # ctest hides the output of a test that passes, so this names what lit has skipped.
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/CTestCustom.cmake CONTENT [[
set(CTEST_CUSTOM_POST_TEST "sed -n '/^Unsupported Tests/,/^$/p' Testing/Temporary/LastTest.log")
]])
endif()
