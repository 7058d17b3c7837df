// RUN: fp8-opt %s %{to-async} --canonicalize | FileCheck %s --check-prefixes=CHECK,PLAIN
// RUN: sed 's/unroll = 1/unroll = 2/' %s | fp8-opt %{to-async} --canonicalize \
// RUN:   | FileCheck %s --check-prefixes=CHECK,UNROLLED
// RUN: sed 's/unroll = 1, overlap = false/unroll = 2, overlap = true/' %s | fp8-opt %{to-async} --canonicalize \
// RUN:   | FileCheck %s --check-prefixes=CHECK,OVERLAP

!operand = tensor<64x1024xf8E4M3FN>

// CHECK: scf.for
// CHECK-NEXT: %[[SLOT:.*]], %{{.*}} = fp8gemm.channel.wait
// Scales are read before the MMA starts, unless another follows it.
// PLAIN-NEXT: fp8gemm.tile.broadcast
// UNROLLED-NEXT: fp8gemm.tile.broadcast
// CHECK-NEXT: %[[FIRST:.*]] = fp8gemm.async.mma
// OVERLAP-NEXT: fp8gemm.tile.broadcast

// The slot is free before the promotion.
// PLAIN-NEXT: %[[PARTIAL:.*]] = fp8gemm.async.await_mma %[[FIRST]] younger 0
// PLAIN-NEXT: fp8gemm.channel.release %[[SLOT]]
// PLAIN-NEXT: fp8gemm.tile.promote %{{.*}}, %[[PARTIAL]]
// PLAIN-NEXT: scf.yield

// The second MMA takes the registers of the first.
// UNROLLED-NEXT: %[[PARTIAL:.*]] = fp8gemm.async.await_mma %[[FIRST]] younger 0
// UNROLLED: fp8gemm.tile.promote
// UNROLLED: fp8gemm.async.mma {{.*}}, %[[PARTIAL]] overwrite

// The second MMA runs during the first promotion, and ends within the iteration.
// OVERLAP: %[[NEXT_SLOT:.*]], %{{.*}} = fp8gemm.channel.wait
// OVERLAP-NEXT: %[[SECOND:.*]] = fp8gemm.async.mma
// OVERLAP-NEXT: fp8gemm.async.await_mma %[[FIRST]] younger 1
// OVERLAP-NEXT: fp8gemm.channel.release %[[SLOT]]
// OVERLAP-NEXT: fp8gemm.tile.promote
// OVERLAP: fp8gemm.async.await_mma %[[SECOND]] younger 0
// OVERLAP-NEXT: fp8gemm.channel.release %[[NEXT_SLOT]]
// OVERLAP-NEXT: fp8gemm.tile.promote
// OVERLAP-NEXT: scf.yield
func.func @mmas(%a: !operand, %s: tensor<64x8xf32>, %init: tensor<64x64xf32>) {
  %d = fp8gemm.matmul %a scale(%s, block = [1, 128]), %a outs(%init)
       schedule(#fp8gemm.schedule<tile = [64, 64], unroll = 1, overlap = false, hold_stores = false>)
     : !operand, tensor<64x8xf32>, !operand -> tensor<64x64xf32>
  return
}
