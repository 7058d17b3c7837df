// RUN: fp8-opt %s --fp8gemm-tile-helpers | FileCheck %s

!fp8 = tensor<?x?xf8E4M3FN>
!f32 = tensor<?x?xf32>

// The windows come first, and a last kernel adds up each group's tiles.
// CHECK-LABEL: @gradient_of_experts
// CHECK: fp8gemm.plan_groups
// CHECK: fp8gemm.kernel "quantize_both_ways"
// CHECK: fp8gemm.matrix.take
// CHECK: fp8gemm.tile.read {{.*}} run 8
// CHECK-NOT: fp8gemm.tile.read {{.*}} run 8
// CHECK: fp8gemm.tile.reduce sum {{.*}} block [128, 1]
// CHECK: fp8gemm.tile.store {{.*}} run 8 {turned}
// CHECK: fp8gemm.kernel "sum"
// CHECK-NOT: fp8gemm.kernel
func.func @gradient_of_experts(%dy: tensor<?x256xbf16>, %ids: tensor<?xi64>, %counts: tensor<4xi32>,
    %q: !fp8, %s: !f32, %tq: !fp8, %ts: !f32, %padded: tensor<4xi32>, %sums: !f32)
    -> (!fp8, !f32, !fp8, !f32, tensor<4xi32>, !f32) {
  %r:6 = fp8gemm.quantize_both_ways %dy gather(%ids) groups(counts %counts) outs(%q, %s)
      transposed(%tq, %ts) padded(%padded) column_sums(%sums) block = [1, 128]
      : (tensor<?x256xbf16>, tensor<?xi64>, tensor<4xi32>, !fp8, !f32, !fp8, !f32, tensor<4xi32>, !f32)
        -> (!fp8, !f32, !fp8, !f32, tensor<4xi32>, !f32)
  return %r#0, %r#1, %r#2, %r#3, %r#4, %r#5 : !fp8, !f32, !fp8, !f32, tensor<4xi32>, !f32
}

// Both parts of x read all of gate and of up.
// CHECK-LABEL: @derivative_of_a_product
// CHECK: fp8gemm.matrix.cycle {{.*}} from 0 period 128 {{.*}} -> <?x256xbf16>
// CHECK: fp8gemm.matrix.cycle {{.*}} from 128 period 128
// CHECK-COUNT-2: arith.mulf
// CHECK-NOT: turned
func.func @derivative_of_a_product(%both: tensor<?x256xbf16>, %dy: tensor<?x128xbf16>, %q: !fp8, %s: !f32)
    -> (!fp8, !f32) {
  %r:2 = fp8gemm.quantize_both_ways %both ins(%dy) outs(%q, %s) block = [1, 128]
      : (tensor<?x256xbf16>, tensor<?x128xbf16>, !fp8, !f32) -> (!fp8, !f32) function {
  ^bb0(%gate: f32, %up: f32, %gradient: f32):
    %of_gate = arith.mulf %gradient, %up : f32
    %of_up = arith.mulf %gradient, %gate : f32
    fp8gemm.yield %of_gate, %of_up : f32, f32
  }
  return %r#0, %r#1 : !fp8, !f32
}
