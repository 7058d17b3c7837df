// RUN: fp8-opt %s | FileCheck %s
// RUN: fp8-opt %s --mlir-print-op-generic | fp8-opt | fp8-opt | FileCheck %s

// The longest K whose sum cannot overflow.
// CHECK-LABEL: @exact
// CHECK-NEXT: accumulate : tensor<8x131071xi8>, tensor<8x131071xi8> -> tensor<8x8xi32>
func.func @exact(%a: tensor<8x131071xi8>, %init: tensor<8x8xi32>) {
  %d = fp8gemm.matmul %a, %a outs(%init) accumulate : tensor<8x131071xi8>, tensor<8x131071xi8> -> tensor<8x8xi32>
  return
}

// Scales that change along K lift the limit.
// CHECK-LABEL: @promoted
// CHECK-NEXT: tensor<8x131072xi8>, tensor<1x1024xf32>, tensor<8x131072xi8> -> tensor<8x8xf32>
func.func @promoted(%a: tensor<8x131072xi8>, %s: tensor<1x1024xf32>, %init: tensor<8x8xf32>) {
  %d = fp8gemm.matmul %a scale(%s, block = [*, 128]), %a outs(%init)
     : tensor<8x131072xi8>, tensor<1x1024xf32>, tensor<8x131072xi8> -> tensor<8x8xf32>
  return
}
