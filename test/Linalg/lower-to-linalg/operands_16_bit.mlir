// RUN: fp8-opt %s --fp8gemm-lower-to-linalg | mlir-opt | FileCheck %s

// Raising finds no 16-bit matmul by its spelling, so each lowers to a call and comes back from that.
// RUN: fp8-opt %s -o %t
// RUN: fp8-opt %s --fp8gemm-lower-to-linalg | mlir-opt \
// RUN:   | fp8-opt --fp8gemm-raise-linalg --verify-diagnostics | diff -u %t -

// CHECK-LABEL: func.func @fp8_weights
// CHECK-NEXT: call @fp8gemm_matmul_0
// CHECK-LABEL: func.func @int8_weights
// CHECK-NEXT: call @fp8gemm_matmul_1
// CHECK-LABEL: func.func @same_type
// CHECK-NEXT: call @fp8gemm_matmul_2

// CHECK-LABEL: func.func private @fp8gemm_matmul_0
// CHECK: ^bb0(%[[A:.*]]: bf16, %[[B:.*]]: f8E4M3FN, %[[SCALE:.*]]: f32, %[[SUM:.*]]: f32):
// CHECK-NEXT: %[[X:.*]] = arith.extf %[[A]] : bf16 to f32
// CHECK-NEXT: %[[Y:.*]] = arith.extf %[[B]] : f8E4M3FN to f32
// CHECK-NEXT: %[[SCALED:.*]] = arith.mulf %[[Y]], %[[SCALE]] : f32
// CHECK-NEXT: %[[PRODUCT:.*]] = arith.mulf %[[X]], %[[SCALED]] : f32
// CHECK-NEXT: arith.addf %[[SUM]], %[[PRODUCT]] : f32
// CHECK: arith.truncf {{.*}} : f32 to bf16
func.func @fp8_weights(%a: tensor<?x256xbf16>, %b: tensor<128x256xf8E4M3FN>, %sb: tensor<1x2xf32>,
                       %d: tensor<?x128xbf16>) -> tensor<?x128xbf16> {
  %r = fp8gemm.matmul %a, %b scale(%sb, block = [128, 128]) outs(%d)
     : tensor<?x256xbf16>, tensor<128x256xf8E4M3FN>, tensor<1x2xf32> -> tensor<?x128xbf16>
  return %r : tensor<?x128xbf16>
}

// The sum is in f32, though no scale changes along K.
// CHECK-LABEL: func.func private @fp8gemm_matmul_1
// CHECK: ^bb0(%[[A:.*]]: f16, %[[B:.*]]: i8, %[[SCALE:.*]]: f32, %[[SUM:.*]]: f32):
// CHECK-NEXT: %[[X:.*]] = arith.extf %[[A]] : f16 to f32
// CHECK-NEXT: %[[Y:.*]] = arith.sitofp %[[B]] : i8 to f32
// CHECK-NEXT: %[[SCALED:.*]] = arith.mulf %[[Y]], %[[SCALE]] : f32
// CHECK-NEXT: %[[PRODUCT:.*]] = arith.mulf %[[X]], %[[SCALED]] : f32
// CHECK-NEXT: arith.addf %[[SUM]], %[[PRODUCT]] : f32
func.func @int8_weights(%a: tensor<4x64xf16>, %b: tensor<8x64xi8>, %sb: tensor<8x1xf32>,
                        %d: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %r = fp8gemm.matmul %a, %b scale(%sb, block = [1, *]) outs(%d)
     : tensor<4x64xf16>, tensor<8x64xi8>, tensor<8x1xf32> -> tensor<4x8xf32>
  return %r : tensor<4x8xf32>
}

// CHECK-LABEL: func.func private @fp8gemm_matmul_2
// CHECK: ^bb0(%[[A:.*]]: bf16, %[[B:.*]]: bf16, %[[SUM:.*]]: f32):
// CHECK-NEXT: %[[X:.*]] = arith.extf %[[A]] : bf16 to f32
// CHECK-NEXT: %[[Y:.*]] = arith.extf %[[B]] : bf16 to f32
// CHECK-NEXT: %[[PRODUCT:.*]] = arith.mulf %[[X]], %[[Y]] : f32
// CHECK-NEXT: arith.addf %[[SUM]], %[[PRODUCT]] : f32
func.func @same_type(%a: tensor<2x4x64xbf16>, %b: tensor<2x8x64xbf16>, %d: tensor<2x4x8xf32>)
    -> tensor<2x4x8xf32> {
  %r = fp8gemm.matmul %a, %b outs(%d) accumulate
     : tensor<2x4x64xbf16>, tensor<2x8x64xbf16> -> tensor<2x4x8xf32>
  return %r : tensor<2x4x8xf32>
}
