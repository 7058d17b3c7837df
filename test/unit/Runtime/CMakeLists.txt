find_package(Threads REQUIRED)

# Each stand-in for libcuda.so.1 has a folder of its own, where nothing finds it by accident. A test
# that links it has it loaded already when the runtime asks the loader for that name.
function(add_fake_driver name source)
  add_library(${name} SHARED ${source})
  set_target_properties(${name} PROPERTIES OUTPUT_NAME cuda SOVERSION 1
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${name})
  # The old kind of run path wins over an LD_LIBRARY_PATH that has a real driver.
  target_link_options(${name} INTERFACE LINKER:--disable-new-dtags LINKER:--no-as-needed)
endfunction()
add_fake_driver(FakeDriver FakeDriver.cpp)
add_fake_driver(OldDriver OldDriver.c)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(RuntimeTests
  BoundFunctionTest.cpp
  CApiTest.cpp
  CudaDeviceTest.cpp
  ExpressionTest.cpp
  LaunchDescriptionTest.cpp
  LauncherTest.cpp
  OverlapTest.cpp
  RunTest.cpp
)
target_link_libraries(RuntimeTests PRIVATE
  FP8GemmRuntime fp8gemm FakeDriver GTest::gmock GTest::gtest_main Threads::Threads)
if(FP8GEMM_BUILD_COMPILER)
  target_sources(RuntimeTests PRIVATE CompilerApiTest.cpp)
endif()
add_test(NAME runtime COMMAND RuntimeTests)

add_executable(OldDriverTest OldDriverTest.c)
target_link_libraries(OldDriverTest PRIVATE fp8gemm OldDriver)
add_test(NAME runtime-old-driver COMMAND OldDriverTest)

add_test(NAME library-exports
  COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DLIBRARY=$<TARGET_FILE:fp8gemm>
          -P ${CMAKE_CURRENT_SOURCE_DIR}/CheckExports.cmake)
