// RUN: fp8-opt %s --fp8gemm-pipeline | FileCheck %s --check-prefixes=CHECK,PLAIN
// RUN: sed 's/unroll = 1/unroll = 2/' %s | fp8-opt --fp8gemm-pipeline \
// RUN:   | FileCheck %s --check-prefixes=CHECK,UNROLLED
// RUN: sed 's/unroll = 1, overlap = false/unroll = 2, overlap = true/' %s | fp8-opt --fp8gemm-pipeline \
// RUN:   | FileCheck %s --check-prefixes=CHECK,OVERLAP

#schedule = #fp8gemm.schedule<tile = [64, 64], swap = false, math_groups = 1, mma_n = 64, stages = 5,
  cluster = [1, 1], pivot = false, split_k = 1, raster = 1, unroll = 1, overlap = false, store_buffers = 0,
  ctas_per_sm = 1, prefetch = 0, keep_logits = false, evict_first = [false, false],
  hold_stores = false, evict_result = false>
!floats = tensor<?x?xf32>
!tile = !fp8gemm.tile<64x128xf8E4M3FN>
!sum = vector<64x64xf32>

// CHECK: fp8gemm.channel.create stages 5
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
func.func @mmas(%t: !floats) {
  %result = fp8gemm.kernel "k" ins(%t : !floats) outs(%t : !floats) -> !floats attributes {schedule = #schedule} {
  ^bb0(%in: !fp8gemm.matrix<?x?xf32>, %out: !fp8gemm.matrix<?x?xf32>):
    %c0 = arith.constant 0 : i32
    %c128 = arith.constant 128 : i32
    %c1024 = arith.constant 1024 : i32
    %channel = fp8gemm.channel.create stages 1 : <!tile, <64xf32>>
    fp8gemm.warp_groups math(1) {
    ^bb0(%group: i32):
      %zero = arith.constant dense<0.0> : !sum
      %total = scf.for %k = %c0 to %c1024 step %c128 iter_args(%sum = %zero) -> !sum : i32 {
        %slot, %a, %scales = fp8gemm.channel.wait %channel : <!tile, <64xf32>>
        %partial = fp8gemm.tile.mma %a, %a : !tile, !tile -> !sum
        %factor = fp8gemm.tile.broadcast %scales[%c0] over rows step 1 : <64xf32> -> !sum
        %next = fp8gemm.tile.promote %sum, %partial scale(%factor) : !sum
        fp8gemm.channel.release %slot
        scf.yield %next : !sum
      }
    } operands {
    ^bb0:
    } scales {
    ^bb0:
    }
  }
  return
}
