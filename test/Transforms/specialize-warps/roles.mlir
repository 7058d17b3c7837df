// RUN: fp8-opt %s --fp8gemm-specialize-warps | FileCheck %s --implicit-check-not=fp8gemm.tile.

#schedule = #fp8gemm.schedule<tile = [128, 128], swap = false, math_groups = 2, mma_n = 128, stages = 2,
  cluster = [1, 1], pivot = false, split_k = 1, raster = 1, unroll = 1, overlap = false, store_buffers = 0,
  ctas_per_sm = 1, prefetch = 0, keep_logits = false, evict_first = [false, false],
  hold_stores = false, evict_result = false>
!operand = tensor<?x?xf8E4M3FN>
!floats = tensor<?x?xf32>
!tile = !fp8gemm.tile<128x128xf8E4M3FN>

// One channel for the loads of each block.
// CHECK: %[[OUTER:.*]] = fp8gemm.channel.create stages 1 : <<1xf32>>
// CHECK: %[[INNER:.*]] = fp8gemm.channel.create stages 1 : <<128x128xf8E4M3FN>, <128xf32>>

// CHECK: fp8gemm.warp_groups attributes {math_registers = {{.*}}, producer_registers = {{.*}}} math(2)
// CHECK: fp8gemm.for_each_tile
// CHECK: %[[ONCE:.*]], %{{.*}} = fp8gemm.channel.wait %[[OUTER]]
// CHECK: scf.for
// CHECK-NEXT: %[[SLOT:.*]], %[[TILES:.*]]:2 = fp8gemm.channel.wait %[[INNER]]
// CHECK-NEXT: fp8gemm.tile.mma %[[TILES]]#0, %[[TILES]]#0
// CHECK-NEXT: fp8gemm.channel.release %[[SLOT]]
// CHECK-NEXT: }
// CHECK-NEXT: fp8gemm.channel.release %[[ONCE]]

// CHECK: } operands {
// CHECK-NEXT: fp8gemm.for_each_tile
// CHECK-NOT: fp8gemm.channel
// CHECK: scf.for %[[K:.*]] = %
// CHECK-NEXT: %[[SLOT:.*]], %[[TILES:.*]]:2 = fp8gemm.channel.acquire %[[INNER]]
// CHECK-NEXT: fp8gemm.async.load {{.*}}, %[[K]]] into %[[TILES]]#0 signal %[[SLOT]] {evict_first}
// CHECK-NEXT: fp8gemm.channel.commit %[[SLOT]]

// CHECK: } scales {
// CHECK-NEXT: fp8gemm.for_each_tile
// CHECK: fp8gemm.channel.acquire %[[OUTER]]
// CHECK-NEXT: fp8gemm.async.load_scales {{.*}} block [*, *]
// CHECK-NEXT: fp8gemm.channel.commit
// CHECK-NEXT: scf.for %[[K:.*]] = %
// CHECK-NEXT: %[[SLOT:.*]], %[[TILES:.*]]:2 = fp8gemm.channel.acquire %[[INNER]]
// CHECK-NEXT: fp8gemm.async.load_scales {{.*}}, %[[K]]] block [1, 128] step 1 into %[[TILES]]#1
// CHECK-NEXT: fp8gemm.channel.commit %[[SLOT]]
func.func @roles(%x: !operand, %y: !floats) {
  %d = fp8gemm.kernel "k" ins(%x : !operand) outs(%y : !floats) -> !floats attributes {schedule = #schedule} {
  ^bb0(%a: !fp8gemm.matrix<?x?xf8E4M3FN>, %s: !fp8gemm.matrix<?x?xf32>):
    %c128 = arith.constant 128 : i32
    fp8gemm.for_each_tile in [%c128, %c128, %c128] {
    ^bb0(%row: i32, %column: i32, %begin: i32, %end: i32):
      %once = fp8gemm.tile.load_scales %s[%row, %begin] block [*, *] step 128 : <?x?xf32> -> <1xf32>
      scf.for %k = %begin to %end step %c128 : i32 {
        %tile = fp8gemm.tile.load %a[%row, %k] {evict_first} : <?x?xf8E4M3FN> -> !tile
        %scales = fp8gemm.tile.load_scales %s[%row, %k] block [1, 128] step 1 : <?x?xf32> -> <128xf32>
        %partial = fp8gemm.tile.mma %tile, %tile : !tile, !tile -> vector<128x128xf32>
      }
    }
  }
  return
}
