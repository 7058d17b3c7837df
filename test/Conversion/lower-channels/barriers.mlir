// RUN: fp8-opt %s --fp8gemm-lower-channels \
// RUN:   | FileCheck %s --check-prefixes=CHECK,ALONE --implicit-check-not=fp8gemm.channel
// RUN: sed 's/multicast = 1/multicast = 2/' %s | fp8-opt --fp8gemm-lower-channels \
// RUN:   | FileCheck %s --check-prefixes=CHECK,SHARED

#schedule = #fp8gemm.schedule<tile = [128, 64], swap = false, math_groups = 2, mma_n = 64, stages = 2,
  cluster = [2, 1], pivot = false, split_k = 1, raster = 4, unroll = 1, overlap = false, store_buffers = 0,
  ctas_per_sm = 1, prefetch = 0, keep_logits = false, evict_first = [false, false],
  hold_stores = false, evict_result = false>
!floats = tensor<?x?xf32>
!tile = !fp8gemm.tile<64x128xf8E4M3FN>
!channel = !fp8gemm.channel<!tile, <64xf32>>

// CHECK: %[[TILES:.*]] = fp8gemm.shared.alloc 24576 align 1024
// CHECK: fp8gemm.shared.alloc 768 align 16

// A slot is full after one arrival from each producer, and from each lane that copies scales.
// CHECK: %[[FULL:.*]] = fp8gemm.shared.alloc 24 align 8
// CHECK-COUNT-3: nvvm.mbarrier.init %{{.*}}, %c34_i32

// It is empty after one from each math warp of each CTA that got the data.
// CHECK: %[[EMPTY:.*]] = fp8gemm.shared.alloc 24 align 8
// ALONE-COUNT-3: nvvm.mbarrier.init %{{.*}}, %c8_i32
// SHARED-COUNT-3: nvvm.mbarrier.init %{{.*}}, %c16_i32

// CHECK: fp8gemm.warp_groups
// CHECK: %[[BARRIER:.*]] = llvm.getelementptr {{.*}}%[[FULL]][
// CHECK: nvvm.mbarrier.try_wait %[[BARRIER]]
// CHECK: %[[BARRIER:.*]] = llvm.getelementptr {{.*}}%[[EMPTY]][
// ALONE: nvvm.mbarrier.arrive %[[BARRIER]]
// SHARED: %[[REMOTE:.*]] = nvvm.mapa %[[BARRIER]]
// SHARED: nvvm.mbarrier.arrive %[[REMOTE]]

// CHECK: } operands {
// CHECK: %[[BARRIER:.*]] = llvm.getelementptr {{.*}}%[[EMPTY]][
// CHECK: nvvm.mbarrier.try_wait %[[BARRIER]]
// CHECK: %[[ADDRESS:.*]] = llvm.getelementptr {{.*}}%[[TILES]][
// CHECK: %[[TILE:.*]] = fp8gemm.shared.view %[[ADDRESS]]
// CHECK: %[[BARRIER:.*]] = llvm.getelementptr {{.*}}%[[FULL]][
// CHECK: fp8gemm.async.load {{.*}} into %[[TILE]] signal %[[BARRIER]]
// CHECK: nvvm.mbarrier.arrive.expect_tx %[[BARRIER]], %c8192_i32

// A CTA must outlive the other's arrivals on its barriers.
// ALONE-NOT: scf.for
// SHARED: scf.for {{.*}} to %c3_i32
// SHARED: nvvm.mbarrier.try_wait

// CHECK: } scales {
// CHECK: fp8gemm.async.load_scales {{.*}} signal %[[BARRIER:[0-9]+]]
// CHECK: nvvm.bar.warp.sync
// CHECK: nvvm.mbarrier.arrive %[[BARRIER]]
func.func @barriers(%x: tensor<?x?xf8E4M3FN>, %t: !floats) {
  %result = fp8gemm.kernel "k" ins(%x : tensor<?x?xf8E4M3FN>) outs(%t : !floats) -> !floats
      attributes {schedule = #schedule} {
  ^bb0(%in: !fp8gemm.matrix<?x?xf8E4M3FN>, %out: !fp8gemm.matrix<?x?xf32>):
    %c0 = arith.constant 0 : i32
    %channel = fp8gemm.channel.create stages 3 : !channel
    fp8gemm.warp_groups math(2) {
    ^bb0(%group: i32):
      %slot, %tile, %scales = fp8gemm.channel.wait %channel : !channel
      fp8gemm.channel.release %slot
    } operands {
      %slot, %tile, %scales = fp8gemm.channel.acquire %channel : !channel
      fp8gemm.async.load %in[%c0, %c0] into %tile signal %slot {multicast = 1}
        : <?x?xf8E4M3FN>, !tile, !fp8gemm.slot
      fp8gemm.channel.commit %slot
    } scales {
      %slot, %tile, %scales = fp8gemm.channel.acquire %channel : !channel
      fp8gemm.async.load_scales %out[%c0, %c0] block [1, 128] step 1 into %scales signal %slot
        : <?x?xf32>, <64xf32>, !fp8gemm.slot
      fp8gemm.channel.commit %slot
    }
  }
  return
}
