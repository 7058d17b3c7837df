// RUN: fp8-run %s --device=sim --sm-count=3 --m=21 --n=75 --k=131 | FileCheck %s

// CHECK: weights: M=21 N=75 K=131
// CHECK: {{^ *}}correct
func.func @weights(%a: tensor<?x?xf8E4M3FN>, %b: tensor<?x?xf8E5M2>, %mb: tensor<?x?xi8>,
                   %sb: tensor<?x?xf32>, %init: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %d = fp8gemm.matmul %a, %b sparse(%mb) scale(%sb, block = [32, 64]) outs(%init)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E5M2>, tensor<?x?xi8>, tensor<?x?xf32> -> tensor<?x?xf32>
  return %d : tensor<?x?xf32>
}

// CHECK: batch: M=21 N=75 K=131 G=3
// CHECK: {{^ *}}correct
func.func @batch(%a: tensor<3x?x?xi8>, %ma: tensor<3x?x?xi8>, %b: tensor<3x?x?xi8>,
                 %init: tensor<3x?x?xi32>) -> tensor<3x?x?xi32> {
  %d = fp8gemm.matmul %a sparse(%ma), %b outs(%init)
     : tensor<3x?x?xi8>, tensor<3x?x?xi8>, tensor<3x?x?xi8> -> tensor<3x?x?xi32>
  return %d : tensor<3x?x?xi32>
}

// The dense operand fixes K, which the sparse one only bounds.
// CHECK: fixed: M=21 N=9 K=6
// CHECK: {{^ *}}correct
func.func @fixed(%a: tensor<?x6xf8E4M3FN>, %b: tensor<9x4xf8E4M3FN>, %mb: tensor<2x128xi8>,
                 %init: tensor<?x9xf32>) -> tensor<?x9xf32> {
  %d = fp8gemm.matmul %a, %b sparse(%mb) outs(%init)
     : tensor<?x6xf8E4M3FN>, tensor<9x4xf8E4M3FN>, tensor<2x128xi8> -> tensor<?x9xf32>
  return %d : tensor<?x9xf32>
}
