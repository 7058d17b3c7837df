file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/IR ${CMAKE_CURRENT_BINARY_DIR}/Compiler
     ${CMAKE_CURRENT_BINARY_DIR}/Conversion/Linalg
     ${CMAKE_CURRENT_BINARY_DIR}/Transforms ${CMAKE_CURRENT_BINARY_DIR}/Conversion)

set(LLVM_TARGET_DEFINITIONS IR/Types.td)
mlir_tablegen(IR/Dialect.h.inc -gen-dialect-decls -dialect=fp8gemm)
mlir_tablegen(IR/Dialect.cpp.inc -gen-dialect-defs -dialect=fp8gemm)
mlir_tablegen(IR/Types.h.inc -gen-typedef-decls -typedefs-dialect=fp8gemm)
mlir_tablegen(IR/Types.cpp.inc -gen-typedef-defs -typedefs-dialect=fp8gemm)
mlir_tablegen(IR/Attributes.h.inc -gen-attrdef-decls -attrdefs-dialect=fp8gemm)
mlir_tablegen(IR/Attributes.cpp.inc -gen-attrdef-defs -attrdefs-dialect=fp8gemm)
mlir_tablegen(IR/Types.md -gen-typedef-doc -typedefs-dialect=fp8gemm)
mlir_tablegen(IR/Attributes.md -gen-attrdef-doc -attrdefs-dialect=fp8gemm)
mlir_tablegen(IR/Enums.h.inc -gen-enum-decls)
mlir_tablegen(IR/Enums.cpp.inc -gen-enum-defs)

foreach(level Problem Moe Quantize Compress Launch Host Matrix Tile Register Async Machine)
  set(LLVM_TARGET_DEFINITIONS IR/${level}Ops.td)
  mlir_tablegen(IR/${level}Ops.h.inc -gen-op-decls)
  mlir_tablegen(IR/${level}Ops.cpp.inc -gen-op-defs)
  mlir_tablegen(IR/${level}Ops.md -gen-op-doc)
endforeach()

foreach(group Transforms Conversion Conversion/Linalg Compiler)
  cmake_path(GET group FILENAME name)
  set(LLVM_TARGET_DEFINITIONS ${group}/Passes.td)
  mlir_tablegen(${group}/Passes.h.inc -gen-pass-decls -name ${name})
  mlir_tablegen(${group}/Passes.md -gen-pass-doc)
endforeach()

add_public_tablegen_target(FP8GemmIncGen)
