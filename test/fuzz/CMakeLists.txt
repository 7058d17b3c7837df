# Each fuzzer is a test that replays its stored inputs. utils/fuzz.sh builds it with libFuzzer instead.
option(FP8GEMM_FUZZ "Instrument the parsers, which only the fuzzers can then link" OFF)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_library(FuzzReplay OBJECT Replay.cpp)
add_library(FuzzWithLibFuzzer OBJECT LibFuzzer.cpp)

function(add_fuzzer name source)
  add_executable(fuzz-${name} ${source})
  if(FP8GEMM_FUZZ)
    target_link_libraries(fuzz-${name} PRIVATE FuzzWithLibFuzzer ${ARGN} -fsanitize=fuzzer)
  else()
    target_link_libraries(fuzz-${name} PRIVATE FuzzReplay ${ARGN})
    add_test(NAME fuzz-${name} COMMAND fuzz-${name} ${CMAKE_CURRENT_SOURCE_DIR}/Inputs/${name})
  endif()
endfunction()

add_fuzzer(description Description.cpp FP8GemmRuntime FP8GemmSimulator)
add_fuzzer(ptx Ptx.cpp FP8GemmSimulator)
target_include_directories(fuzz-ptx PRIVATE ${PROJECT_SOURCE_DIR}/lib/Simulator)
if(FP8GEMM_BUILD_COMPILER)
  add_fuzzer(dialect Dialect.cpp FP8GemmIR MLIRFuncDialect MLIRParser MLIRSCFDialect MLIRTensorDialect)
  # The rest of that library would only slow the build.
  target_sources(fuzz-dialect PRIVATE ${PROJECT_SOURCE_DIR}/lib/Compiler/Source.cpp)
  fp8gemm_use_mlir(fuzz-dialect)
endif()

if(FP8GEMM_FUZZ)
  set(sanitize -fsanitize=address,undefined -fno-sanitize-recover=all)
  foreach(target FP8GemmRuntime FP8GemmSimulator fuzz-description fuzz-ptx)
    target_compile_options(${target} PRIVATE ${sanitize} -fsanitize=fuzzer-no-link)
    target_compile_definitions(${target} PRIVATE _GLIBCXX_ASSERTIONS)
    target_link_options(${target} PRIVATE ${sanitize})
  endforeach()
  # MLIR's allocators do not work with ASan unless all of MLIR has it. Unlike
  # -fsanitize=fuzzer-no-link, this flag can use the precompiled header.
  if(FP8GEMM_BUILD_COMPILER)
    target_compile_options(FP8GemmIR PRIVATE
      -fsanitize-coverage=inline-8bit-counters,pc-table,trace-cmp)
  endif()
endif()
