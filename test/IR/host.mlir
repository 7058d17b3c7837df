// RUN: fp8-opt %s | FileCheck %s
// RUN: fp8-opt %s --mlir-print-op-generic | fp8-opt | fp8-opt | FileCheck %s

// CHECK-LABEL: @kernel
func.func @kernel(%a: tensor<?x8xf8E5M2>, %init: tensor<?x8xf32>) {
  // CHECK: %[[SMS:.*]] = fp8gemm.sm_count
  %sms = fp8gemm.sm_count
  // CHECK: fp8gemm.kernel "k" ins(%arg0 : tensor<?x8xf8E5M2>) outs(%arg1 : tensor<?x8xf32>)
  // CHECK-SAME: grid(%[[SMS]]) operations(%[[SMS]]) -> tensor<?x8xf32> attributes {threads = 32 : i64}
  // CHECK-NEXT: ^bb0(%{{.*}}: !fp8gemm.matrix<?x8xf8E5M2>, %{{.*}}: !fp8gemm.matrix<?x8xf32>)
  %d = fp8gemm.kernel "k" ins(%a : tensor<?x8xf8E5M2>) outs(%init : tensor<?x8xf32>)
       grid(%sms) operations(%sms) -> tensor<?x8xf32> attributes {threads = 32} {
  ^bb0(%in: !fp8gemm.matrix<?x8xf8E5M2>, %out: !fp8gemm.matrix<?x8xf32>):
  }
  return
}

// CHECK-LABEL: @dispatch
func.func @dispatch(%m: index, %small: tensor<?x8xf32>, %large: tensor<?x8xf32>) {
  // CHECK: fp8gemm.dispatch %arg0 among [array<i64: 0, 9>, array<i64: 9, 100>] -> tensor<?x8xf32> {
  // CHECK-NEXT: fp8gemm.yield %arg1
  // CHECK-NEXT: }, {
  // CHECK-NEXT: fp8gemm.yield %arg2
  %d = fp8gemm.dispatch %m among [array<i64: 0, 9>, array<i64: 9, 100>] -> tensor<?x8xf32> {
    fp8gemm.yield %small : tensor<?x8xf32>
  }, {
    fp8gemm.yield %large : tensor<?x8xf32>
  }
  return
}

// CHECK-LABEL: @tensors
func.func @tensors(%a: tensor<?x8xf8E5M2>, %m: index) -> tensor<8x?xf8E5M2> {
  // CHECK-NEXT: fp8gemm.is_aligned %arg0 : tensor<?x8xf8E5M2>
  %is = fp8gemm.is_aligned %a : tensor<?x8xf8E5M2>
  // CHECK-NEXT: fp8gemm.align %arg0 : tensor<?x8xf8E5M2>
  %aligned = fp8gemm.align %a : tensor<?x8xf8E5M2>
  // CHECK-NEXT: fp8gemm.workspace(%arg1) : tensor<?x8xf8E5M2>
  %scratch = fp8gemm.workspace(%m) : tensor<?x8xf8E5M2>
  // CHECK-NEXT: fp8gemm.transposed %arg0 : tensor<?x8xf8E5M2>
  %transposed = fp8gemm.transposed %a : tensor<?x8xf8E5M2>
  return %transposed : tensor<8x?xf8E5M2>
}

// A leading G stays where it is.
// CHECK-LABEL: @groups
func.func @groups(%t: tensor<4x1x?xf32>) -> tensor<4x?x1xf32> {
  // CHECK-NEXT: fp8gemm.transposed %arg0 : tensor<4x1x?xf32>
  %transposed = fp8gemm.transposed %t : tensor<4x1x?xf32>
  return %transposed : tensor<4x?x1xf32>
}
