// RUN: not fp8-run %s --device=sim 2>&1 | FileCheck %s --check-prefix=ALL --implicit-check-not=correct
// ALL: error: @empty cannot be compiled
// ALL: error: @also_empty cannot be compiled

// RUN: fp8-run %s --device=sim --functions=product | FileCheck %s
// CHECK: product: M=8
// CHECK: correct

func.func @product(%a: tensor<8x16xi8>, %init: tensor<8x8xi32>) -> tensor<8x8xi32> {
  %d = fp8gemm.matmul %a, %a outs(%init) : tensor<8x16xi8>, tensor<8x16xi8> -> tensor<8x8xi32>
  return %d : tensor<8x8xi32>
}

func.func @empty() {
  return
}

func.func @also_empty() {
  return
}
