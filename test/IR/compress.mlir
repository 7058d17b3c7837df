// RUN: fp8-opt %s | FileCheck %s
// RUN: fp8-opt %s --mlir-print-op-generic | fp8-opt | fp8-opt | FileCheck %s

// CHECK-LABEL: @checked
// CHECK: fp8gemm.compress %arg0 outs(%arg1, %arg2, %arg3)
// CHECK-SAME: : tensor<9x130xf8E5M2> -> tensor<9x66xf8E5M2>, tensor<2x256xi8>, tensor<9x1xi32>
func.func @checked(%x: tensor<9x130xf8E5M2>, %d: tensor<9x66xf8E5M2>, %m: tensor<2x256xi8>,
                   %v: tensor<9x1xi32>) {
  %r:3 = fp8gemm.compress %x outs(%d, %m, %v)
     : tensor<9x130xf8E5M2> -> tensor<9x66xf8E5M2>, tensor<2x256xi8>, tensor<9x1xi32>
  return
}

// CHECK-LABEL: @pruned
// CHECK: fp8gemm.compress %arg0 prune outs(%arg1, %arg2)
// CHECK-SAME: : tensor<8x?x100xi8> -> tensor<8x?x50xi8>, tensor<8x?x128xi8>
func.func @pruned(%x: tensor<8x?x100xi8>, %d: tensor<8x?x50xi8>, %m: tensor<8x?x128xi8>) {
  %r:2 = fp8gemm.compress %x prune outs(%d, %m) : tensor<8x?x100xi8> -> tensor<8x?x50xi8>, tensor<8x?x128xi8>
  return
}
