find_package(Threads REQUIRED)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(SimulatorTests
  DeviceTest.cpp
  KernelTest.cpp
  MbarrierTest.cpp
  MemoryTest.cpp
  OrderingTest.cpp
  ScalarTest.cpp
  Tcgen05MmaTest.cpp
  TensorMemoryTest.cpp
  TmaTest.cpp
  WarpMmaTest.cpp
  WarpTest.cpp
  WgmmaTest.cpp
)
target_link_libraries(SimulatorTests PRIVATE
  FP8GemmSimulator GTest::gmock GTest::gtest_main Threads::Threads)
add_test(NAME simulator COMMAND SimulatorTests)
