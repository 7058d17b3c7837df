find_package(GTest REQUIRED)
add_subdirectory(unit/Runtime)
add_subdirectory(unit/Simulator)
