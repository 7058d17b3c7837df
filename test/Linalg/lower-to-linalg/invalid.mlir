// RUN: fp8-opt %s --fp8gemm-lower-to-linalg --verify-diagnostics

func.func @swapped(%a: tensor<8x64xi8>, %d: tensor<8x8xi32>) -> tensor<8x8xi32> {
  // expected-error @below {{is swapped, which is internal to the compiler}}
  %r = fp8gemm.matmul %a, %a outs(%d) swapped : tensor<8x64xi8>, tensor<8x64xi8> -> tensor<8x8xi32>
  return %r : tensor<8x8xi32>
}
