// RUN: fp8-opt %s --fp8gemm-normalize | FileCheck %s --implicit-check-not=cf.assert

!operand = tensor<?x?xf8E4M3FN>
!floats = tensor<?x?xf32>

// CHECK-LABEL: @dynamic
// CHECK: cf.assert {{.*}} "M must be at most
// CHECK: cf.assert {{.*}} "N must be at most
// CHECK: cf.assert {{.*}} "K must be at most
// CHECK: cf.assert {{.*}} "A and B must have the same K"
// CHECK: cf.assert {{.*}} "the result must have as many rows as A"
// CHECK: cf.assert {{.*}} "the result must have as many columns as B has rows"
// CHECK: cf.assert {{.*}} "the scale of B must have a row for each 64 of B's"
// CHECK: cf.assert {{.*}} "the scale of B must have one column"
func.func @dynamic(%a: !operand, %b: !operand, %sb: !floats, %init: !floats) {
  %d = fp8gemm.matmul %a, %b scale(%sb, block = [64, *]) outs(%init) : !operand, !operand, !floats -> !floats
  return
}

// The verifier has checked all that there is to check.
// CHECK-LABEL: @static
func.func @static(%a: tensor<8x144xf8E4M3FN>, %sa: tensor<8x2xf32>, %init: tensor<8x8xf32>) {
  %d = fp8gemm.matmul %a scale(%sa, block = [1, 128]), %a outs(%init)
     : tensor<8x144xf8E4M3FN>, tensor<8x2xf32>, tensor<8x144xf8E4M3FN> -> tensor<8x8xf32>
  return
}
