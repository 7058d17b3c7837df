find_package(nlohmann_json 3.9 REQUIRED)

add_library(FP8GemmRuntime STATIC
  ArgumentChecks.cpp
  BoundFunction.cpp
  CudaDevice.cpp
  CudaDriver.cpp
  CudaStream.cpp
  Expression.cpp
  GpuReport.cpp
  JsonReader.cpp
  LaunchDescription.cpp
  Launcher.cpp
  Overlap.cpp
  Program.cpp
  Run.cpp
  Tensor.cpp
  TensorMapCache.cpp
)
target_link_libraries(FP8GemmRuntime PRIVATE nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
