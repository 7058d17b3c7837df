// RUN: fp8-opt %s %{to-barriers} --fp8gemm-lower-tiles | FileCheck %s
// RUN: fp8-opt %s %{to-barriers} --fp8gemm-lower-tiles --fp8gemm-lower-warp-channels \
// RUN:   | FileCheck %s --check-prefix=LOWERED --implicit-check-not=warp_channel

!operand = tensor<128x1024xf8E4M3FN>
!result = tensor<128x128xbf16>

// TMA loads the epilogue's inputs into the buffers of the stores, so these channels have no memory.
// CHECK-LABEL: @inputs
// CHECK: %[[CHANNELS:.*]] = fp8gemm.warp_channel.create 4 stages 1 bytes 0
// CHECK: %{{.*}}, %[[BARRIER:.*]] = fp8gemm.warp_channel.slot %[[CHANNELS]]
// CHECK: fp8gemm.warp_channel.expect %[[CHANNELS]][%{{.*}}] bytes 2048
// CHECK: nvvm.cp.async.bulk.tensor.shared.cluster.global {{.*}}, %[[BARRIER]],
// CHECK: fp8gemm.warp_channel.wait %[[CHANNELS]]

// The lanes have read what TMA is about to overwrite.
// LOWERED-LABEL: @inputs
// LOWERED: nvvm.fence.proxy
// LOWERED: nvvm.bar.warp.sync
// LOWERED: nvvm.mbarrier.arrive.expect_tx %{{.*}}, %c2048_i32
// LOWERED: nvvm.cp.async.bulk.tensor.shared.cluster.global
func.func @inputs(%a: !operand, %init: !result) {
  %d = fp8gemm.matmul %a, %a outs(%init) accumulate schedule(#fp8gemm.schedule<tile = [64, 64], unroll = 1>)
     : !operand, !operand -> !result
  return
}

// Two CTAs share a row of a softmax, and send each other 16 maxima and then 16 sums for each warp.
// CHECK-LABEL: @row_reductions
// CHECK-COUNT-2: fp8gemm.warp_channel.create 4 stages 2 bytes 128
// CHECK: st.async
// CHECK: fp8gemm.warp_channel.expect %[[MAXIMA:[0-9]+]][%{{.*}}] bytes 128
// CHECK-NEXT: fp8gemm.warp_channel.wait %[[MAXIMA]]
// CHECK: st.async
// CHECK: fp8gemm.warp_channel.expect %[[SUMS:[0-9]+]][%{{.*}}] bytes 128
// CHECK-NEXT: fp8gemm.warp_channel.wait %[[SUMS]]
func.func @row_reductions(%a: !operand, %init: !result) {
  %d = fp8gemm.matmul %a, %a outs(%init) softmax
       schedule(#fp8gemm.schedule<tile = [64, 64], cluster = [1, 2], unroll = 1>) : !operand, !operand -> !result
  return
}
