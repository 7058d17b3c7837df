// RUN: split-file %s %t

// RUN: not fp8-run %t/empty.mlir --device=sim 2>&1 | FileCheck %s --check-prefix=EMPTY
// EMPTY: fp8-run: error: there is no function to run

// RUN: not fp8-run %t/no-matmul.mlir --device=sim 2>&1 | FileCheck %s --check-prefix=NO-MATMUL
// NO-MATMUL: no-matmul.mlir:1:1: error: @f cannot be compiled: it holds no matmul

// RUN: not fp8-run %t/static.mlir --device=sim --n=9 2>&1 | FileCheck %s --check-prefix=STATIC
// STATIC: fp8-run: error: --n=9 has no effect, because the file fixes N at another size

// RUN: not fp8-run %t/static.mlir --device=sim --k=129 2>&1 | FileCheck %s --check-prefix=SCALES
// SCALES: fp8-run: error: f: argument 1 must have size 1 in dimension 1, but has size 2

// RUN: not fp8-run %t/columns.mlir --device=sim 2>&1 | FileCheck %s --check-prefix=COLUMNS
// COLUMNS: columns.mlir:3:8: error: fp8-run cannot check a swapped matmul

// RUN: not fp8-run %t/static.mlir --device=sim --g=2 2>&1 | FileCheck %s --check-prefix=UNGROUPED
// UNGROUPED: fp8-run: error: --g=2 has no effect

// RUN: not fp8-run %t/static.mlir --g=4097 2>&1 | FileCheck %s --check-prefix=MANY
// MANY: fp8-run: error: --g must be from 0 to 4096, but is 4097

//--- columns.mlir
func.func @f(%a: tensor<2x8x16xf8E4M3FN>, %b: tensor<8x16xf8E4M3FN>, %g: tensor<2xi32>,
             %init: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %d = fp8gemm.matmul %a, %b groups(counts %g) outs(%init) swapped
     : tensor<2x8x16xf8E4M3FN>, tensor<8x16xf8E4M3FN>, tensor<2xi32> -> tensor<8x8xf32>
  return %d : tensor<8x8xf32>
}

//--- empty.mlir
//--- no-matmul.mlir
func.func @f() {
  return
}

//--- static.mlir
func.func @f(%a: tensor<8x?xf8E4M3FN>, %sa: tensor<8x1xf32>, %b: tensor<8x?xf8E4M3FN>,
             %init: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %d = fp8gemm.matmul %a scale(%sa, block = [1, 128]), %b outs(%init)
     : tensor<8x?xf8E4M3FN>, tensor<8x1xf32>, tensor<8x?xf8E4M3FN> -> tensor<8x8xf32>
  return %d : tensor<8x8xf32>
}
