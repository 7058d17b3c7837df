// RUN: fp8-run %s --device=sim --sm-count=4 --target=sm_90a | FileCheck %s
// RUN: fp8-run %s --device=sim --sm-count=4 --target=sm_89 | FileCheck %s
// RUN: fp8-run %s --device=sim --sm-count=4 --target=sm_100a | FileCheck %s
// RUN: fp8-run %s --device=sim --sm-count=4 --target=sm_120a | FileCheck %s

// CHECK: block_scales: M=83 N=200 K=400
// CHECK-NEXT: correct: {{.*}} (bound 2.00e-03) over all rows
func.func @block_scales(%a: tensor<?x?xbf16>, %b: tensor<?x?xf8E4M3FN>, %sb: tensor<?x?xf32>,
                        %init: tensor<?x?xbf16>) -> tensor<?x?xbf16> {
  %d = fp8gemm.matmul %a, %b scale(%sb, block = [128, 128]) outs(%init)
     : tensor<?x?xbf16>, tensor<?x?xf8E4M3FN>, tensor<?x?xf32> -> tensor<?x?xbf16>
  return %d : tensor<?x?xbf16>
}

// An f32 result shows that no operand was rounded.
// CHECK: int8_weights: M=16 N=256 K=400
// CHECK-NEXT: correct: {{.*}} (bound 1.00e-05)
func.func @int8_weights(%a: tensor<16x?xbf16>, %b: tensor<256x?xi8>, %sb: tensor<256x1xf32>,
                        %init: tensor<16x256xf32>) -> tensor<16x256xf32> {
  %d = fp8gemm.matmul %a, %b scale(%sb, block = [1, *]) outs(%init)
     : tensor<16x?xbf16>, tensor<256x?xi8>, tensor<256x1xf32> -> tensor<16x256xf32>
  return %d : tensor<16x256xf32>
}

// CHECK: mx_weights: M=83 N=72 K=96
// CHECK-NEXT: correct: {{.*}} (bound 1.00e-05)
func.func @mx_weights(%a: tensor<?x96xf16>, %b: tensor<72x96xf8E5M2>, %sb: tensor<72x3xf8E8M0FNU>,
                      %sum: tensor<?x72xf32>) -> tensor<?x72xf32> {
  %d = fp8gemm.matmul %a, %b scale(%sb, block = [1, 32]) outs(%sum) accumulate
     : tensor<?x96xf16>, tensor<72x96xf8E5M2>, tensor<72x3xf8E8M0FNU> -> tensor<?x72xf32>
  return %d : tensor<?x72xf32>
}

// The bound grows with K.
// CHECK: same_type: M=64 N=64 K=4096
// CHECK-NEXT: correct: {{.*}} (bound 2.00e-05)
func.func @same_type(%a: tensor<64x4096xbf16>, %b: tensor<64x4096xbf16>, %init: tensor<64x64xf32>)
    -> tensor<64x64xf32> {
  %d = fp8gemm.matmul %a, %b outs(%init)
     : tensor<64x4096xbf16>, tensor<64x4096xbf16> -> tensor<64x64xf32>
  return %d : tensor<64x64xf32>
}

// CHECK: experts: M=83 N=200 K=400 G=4
// CHECK-NEXT: rows of each group:
// CHECK-NEXT: correct: {{.*}} (bound 4.00e-04)
func.func @experts(%a: tensor<?x?xf16>, %b: tensor<?x?x?xi8>, %sb: tensor<?x?x?xf32>,
                   %counts: tensor<?xi32>, %init: tensor<?x?xf16>) -> tensor<?x?xf16> {
  %d = fp8gemm.matmul %a, %b scale(%sb, block = [1, 128]) groups(counts %counts) outs(%init)
     : tensor<?x?xf16>, tensor<?x?x?xi8>, tensor<?x?x?xf32>, tensor<?xi32> -> tensor<?x?xf16>
  return %d : tensor<?x?xf16>
}

// CHECK: gated: M=83 N=64 K=256
// CHECK-NEXT: correct: {{.*}} (bound 2.00e-03)
func.func @gated(%a: tensor<?x256xbf16>, %b: tensor<128x256xf8E4M3FN>, %sb: tensor<1x1xf32>,
                 %bias: tensor<1x64xbf16>, %init: tensor<?x64xbf16>) -> tensor<?x64xbf16> {
  %d = fp8gemm.matmul %a, %b scale(%sb, block = [*, *]) ins(%bias) outs(%init) gated
     : tensor<?x256xbf16>, tensor<128x256xf8E4M3FN>, tensor<1x1xf32>, tensor<1x64xbf16>
       -> tensor<?x64xbf16> epilogue {
  ^bb0(%gate: f32, %up: f32, %offset: f32):
    %0 = math.fma %gate, %up, %offset : f32
    fp8gemm.yield %0 : f32
  }
  return %d : tensor<?x64xbf16>
}
