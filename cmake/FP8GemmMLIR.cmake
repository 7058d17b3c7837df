# Finds MLIR, and defines how our targets compile and link against it.

find_package(MLIR REQUIRED CONFIG HINTS /usr/lib/llvm-22/lib/cmake/mlir)
if(NOT LLVM_VERSION_MAJOR EQUAL 22)
  message(FATAL_ERROR "fp8gemm needs MLIR 22; ${MLIR_DIR} is ${LLVM_PACKAGE_VERSION}")
endif()
if(NOT "NVPTX" IN_LIST LLVM_TARGETS_TO_BUILD)
  message(FATAL_ERROR "fp8gemm needs an LLVM that was built with the NVPTX target")
endif()

list(APPEND CMAKE_MODULE_PATH ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR})
include(TableGen)
include(AddLLVM)
include(AddMLIR)
include(FP8GemmStaticLLVM)

# TableGen takes its search path from the directory's.
include_directories(SYSTEM ${MLIR_INCLUDE_DIRS} ${LLVM_INCLUDE_DIRS}
                    ${PROJECT_BINARY_DIR}/include)

function(fp8gemm_set_mlir_flags target)
  # Clang warns of libstdc++ 12's own std::stable_sort.
  target_compile_options(${target} PRIVATE -fno-exceptions -Wno-deprecated-declarations
    $<$<NOT:$<BOOL:${LLVM_ENABLE_RTTI}>>:-fno-rtti>)
  # A precompiled header serves only code that has the same PIC flag.
  target_compile_options(${target} PRIVATE -fPIC)
endfunction()

# MLIR's headers take longer to compile than any file of ours does.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/Precompiled.cpp CONTENT "")
add_library(FP8GemmPrecompiled OBJECT ${PROJECT_BINARY_DIR}/Precompiled.cpp)
set_target_properties(FP8GemmPrecompiled PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
fp8gemm_set_mlir_flags(FP8GemmPrecompiled)
target_precompile_headers(FP8GemmPrecompiled PRIVATE
  <mlir/Dialect/Arith/IR/Arith.h>
  <mlir/Dialect/ControlFlow/IR/ControlFlowOps.h>
  <mlir/Dialect/Func/IR/FuncOps.h>
  <mlir/Dialect/LLVMIR/NVVMDialect.h>
  <mlir/Dialect/Math/IR/Math.h>
  <mlir/Dialect/SCF/IR/SCF.h>
  <mlir/Dialect/Tensor/IR/Tensor.h>
  <mlir/IR/DialectImplementation.h>
  <mlir/Pass/PassManager.h>
  <mlir/Transforms/DialectConversion.h>
  <llvm/ADT/TypeSwitch.h>
  <llvm/Support/FormatVariadic.h>)

# Makes `target` one that may include MLIR's headers and ours.
function(fp8gemm_use_mlir target)
  fp8gemm_set_mlir_flags(${target})
  target_precompile_headers(${target} REUSE_FROM FP8GemmPrecompiled)
  add_dependencies(${target} FP8GemmIncGen)
endfunction()

# fp8gemm_add_library(<name> <source>... LINK <library>...)
# The library is installed, and is part of the plugin.
function(fp8gemm_add_library name)
  cmake_parse_arguments(ARG "" "" "LINK" ${ARGN})
  add_library(${name} STATIC ${ARG_UNPARSED_ARGUMENTS})
  fp8gemm_use_mlir(${name})
  target_include_directories(${name} PRIVATE .)
  target_link_libraries(${name} PUBLIC ${ARG_LINK})
  set_property(GLOBAL APPEND PROPERTY FP8GEMM_LIBRARIES ${name})
endfunction()

# fp8gemm_add_tool(<name> <main function> <source>... LINK <library>...)
# The tool's code is part of libfp8gemm.so, so that a wheel holds LLVM once and not three times.
function(fp8gemm_add_tool name main)
  cmake_parse_arguments(ARG "" "" "LINK" ${ARGN})
  add_library(${name}-objects OBJECT ${ARG_UNPARSED_ARGUMENTS})
  fp8gemm_use_mlir(${name}-objects)
  target_link_libraries(${name}-objects PUBLIC ${ARG_LINK})
  target_link_libraries(fp8gemm PRIVATE ${name}-objects)

  add_executable(${name} ${PROJECT_SOURCE_DIR}/tools/main.c)
  target_compile_definitions(${name} PRIVATE MAIN=${main})
  target_link_libraries(${name} PRIVATE fp8gemm)
  set_target_properties(${name} PROPERTIES INSTALL_RPATH $ORIGIN/../${CMAKE_INSTALL_LIBDIR})
endfunction()
