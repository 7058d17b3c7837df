add_library(FP8GemmSimulator STATIC
  Cluster.cpp
  Decoder.cpp
  FloatFormat.cpp
  GlobalMemory.cpp
  History.cpp
  Kernel.cpp
  Lexer.cpp
  Memory.cpp
  Parser.cpp
  SharedMemory.cpp
  Simulator.cpp
  Symbols.cpp
  TensorMap.cpp
  TensorMemory.cpp
  Warp.cpp

  Instructions/AsyncCopy.cpp
  Instructions/Atomic.cpp
  Instructions/Barrier.cpp
  Instructions/Bits.cpp
  Instructions/BulkCopy.cpp
  Instructions/Compare.cpp
  Instructions/Control.cpp
  Instructions/Convert.cpp
  Instructions/Float.cpp
  Instructions/Integer.cpp
  Instructions/LoadStore.cpp
  Instructions/MatrixDescriptor.cpp
  Instructions/MatrixMove.cpp
  Instructions/Mbarrier.cpp
  Instructions/MmaElements.cpp
  Instructions/Move.cpp
  Instructions/Shuffle.cpp
  Instructions/Tcgen05.cpp
  Instructions/Tcgen05Alloc.cpp
  Instructions/Tcgen05Copy.cpp
  Instructions/Tcgen05Descriptor.cpp
  Instructions/Tcgen05LoadStore.cpp
  Instructions/Tcgen05Mma.cpp
  Instructions/Tcgen05Sync.cpp
  Instructions/WarpMma.cpp
  Instructions/Wgmma.cpp
)
target_include_directories(FP8GemmSimulator PRIVATE .)

# A product and a sum must round separately unless the PTX fuses them.
target_compile_options(FP8GemmSimulator PRIVATE -ffp-contract=off)

find_package(Threads REQUIRED)
target_link_libraries(FP8GemmSimulator PRIVATE Threads::Threads)
