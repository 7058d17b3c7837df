// RUN: fp8-run %s --device=sim --sm-count=4 | FileCheck %s --implicit-check-not=TFLOPS

// CHECK: dynamic: M=83 N=200 K=400, sm_90a on PTX simulator
// CHECK-NEXT: correct: relative error 1.{{[0-9]+}}e-03 (bound 2.00e-03) over all rows
func.func @dynamic(%a: tensor<?x?xf8E4M3FN>, %sa: tensor<?x?xf32>, %b: tensor<?x?xf8E4M3FN>,
                   %sb: tensor<?x?xf32>, %init: tensor<?x?xbf16>) -> tensor<?x?xbf16> {
  %d = fp8gemm.matmul %a scale(%sa, block = [1, 128]), %b scale(%sb, block = [128, 128]) outs(%init)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf32>, tensor<?x?xf8E4M3FN>, tensor<?x?xf32> -> tensor<?x?xbf16>
  return %d : tensor<?x?xbf16>
}

// The op says which argument is which, and the result fixes M.
// CHECK: reordered: M=64 N=72 K=96
// CHECK-NEXT: correct: {{.*}} (bound 2.00e-04)
func.func @reordered(%sum: tensor<64x72xf32>, %sb: tensor<3x3xf8E8M0FNU>, %b: tensor<72x96xf8E5M2>,
                     %sa: tensor<1x1xbf16>, %a: tensor<?x96xf8E4M3FN>) -> tensor<64x72xf32> {
  %d = fp8gemm.matmul %a scale(%sa, block = [*, *]), %b layout(columns) scale(%sb, block = [32, 32])
       outs(%sum) accumulate
     : tensor<?x96xf8E4M3FN>, tensor<1x1xbf16>, tensor<72x96xf8E5M2>, tensor<3x3xf8E8M0FNU>
       -> tensor<64x72xf32>
  return %d : tensor<64x72xf32>
}

// The count of scales fixes K, and the result is no argument.
// CHECK: tiny: M=1 N=8 K=256
// CHECK-NEXT: correct: {{.*}} (too few outputs to bound it
func.func @tiny(%a: tensor<1x?xf8E4M3FN>, %sa: tensor<1x2xf32>, %b: tensor<8x?xf8E4M3FN>)
    -> tensor<1x8xf16> {
  %init = tensor.empty() : tensor<1x8xf16>
  %d = fp8gemm.matmul %a scale(%sa, block = [1, 128]), %b outs(%init)
     : tensor<1x?xf8E4M3FN>, tensor<1x2xf32>, tensor<8x?xf8E4M3FN> -> tensor<1x8xf16>
  return %d : tensor<1x8xf16>
}

// CHECK: square: M=83 N=83 K=128
// CHECK-NEXT: correct: {{.*}} (bound 4.00e-03)
func.func @square(%a: tensor<?x128xf8E4M3FN>, %init: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %d = fp8gemm.matmul %a, %a outs(%init) fast_accumulation
     : tensor<?x128xf8E4M3FN>, tensor<?x128xf8E4M3FN> -> tensor<?x?xf32>
  return %d : tensor<?x?xf32>
}
