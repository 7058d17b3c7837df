// State is in SSA values: that of rings, early loads, windows of scales, deferred stores and loads of inputs.

// RUN: fp8-opt %s %{to-barriers} | FileCheck %s --implicit-check-not=llvm.alloca
// RUN: fp8-opt %s %{to-barriers} --fp8gemm-lower-tiles | FileCheck %s --check-prefix=TILES --implicit-check-not=llvm.alloca

!operand = tensor<512x1024xf8E4M3FN>
!result = tensor<512x512xbf16>

// The stage and the phase go on from one tile to the next.
// CHECK-LABEL: @deferred_stores
// CHECK: fp8gemm.role <"math"
// CHECK: scf.for {{.*}} iter_args(%[[X:[^ ]*]] = %{{[^ ]*}}, %[[Y:[^ ]*]] = %{{[^ ]*}}) -> (i32, i32)
// CHECK: %[[AFTER:.*]]:3 = scf.for {{.*}} = %[[X]], %{{[^ ]*}} = %[[Y]]) -> (tensor<64x64xf32, #fragment>, i32, i32)
// CHECK: fp8gemm.async.store {{.*}} defer
// CHECK: scf.yield %[[AFTER]]#1, %[[AFTER]]#2
// CHECK: fp8gemm.async.load_scales {{.*}} by window
// TILES-LABEL: @deferred_stores
// TILES: nvvm.cp.async.bulk.tensor.global.shared.cta
func.func @deferred_stores(%a: !operand, %s: tensor<4x8xf32>, %init: !result) {
  %d = fp8gemm.matmul %a, %a scale(%s, block = [128, 128]) outs(%init) constant_weights
       schedule(#fp8gemm.schedule<tile = [64, 64], unroll = 1, hold_stores = true>)
     : !operand, !operand, tensor<4x8xf32> -> !result
  return
}

// CHECK-LABEL: @inputs
// CHECK: fp8gemm.async.load_inputs %{{.*}} at
// TILES-LABEL: @inputs
// TILES: fp8gemm.warp_channel.wait
func.func @inputs(%a: !operand, %init: !result) {
  %d = fp8gemm.matmul %a, %a outs(%init) accumulate schedule(#fp8gemm.schedule<tile = [64, 64], unroll = 1>)
     : !operand, !operand -> !result
  return
}
