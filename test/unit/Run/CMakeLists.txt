set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(RunTests ComparisonTest.cpp EpilogueTest.cpp ExecutionTest.cpp GroupsTest.cpp
  NumbersTest.cpp OperandTypesTest.cpp SparsityTest.cpp)
target_link_libraries(RunTests PRIVATE FP8GemmRun FakeDriver GTest::gmock GTest::gtest_main)
add_test(NAME fp8-run-reference COMMAND RunTests)
