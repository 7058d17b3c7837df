// RUN: %{with-preamble} %s | fp8-opt --fp8gemm-split-fragments | FileCheck %s --implicit-check-not='tensor<128x'

#schedule = #fp8gemm.schedule<tile = [128, 96], tile_k = 128, swap = false, math_groups = 2, mma_n = 48, stages = 2,
  cluster = [1, 1], pivot = false, split_k = 1, raster = 1, unroll = 1, overlap = false, store_buffers = 0,
  ctas_per_sm = 1, prefetch = 0, keep_logits = false, evict_first = [false, false],
  hold_stores = false, evict_result = false>
!b = !fp8gemm.tile<96x128xf8E4M3FN, shared<swizzle = 128>>
!accumulator = tensor<128x96xf32>

// Each of two groups takes 64 rows, in two fragments of 48 columns.
// CHECK: %[[WARP:.*]] = fp8gemm.warp_id
// CHECK: %[[GROUP:.*]] = arith.divui %[[WARP]], %c4_i32
// CHECK: %[[ROW:.*]] = arith.muli %[[GROUP]], %c64_i32
// CHECK: %[[TOTAL:.*]]:2 = scf.for {{.*}} iter_args(%[[LEFT:.*]] = %{{.*}}, %[[RIGHT:.*]] = %{{.*}}) -> (tensor<64x48xf32, #fragment>, tensor<64x48xf32, #fragment>)
// CHECK: %[[SLOT:.*]], %[[TILES:.*]]:2 = fp8gemm.channel.wait

// One fragment is promoted before the next is multiplied, and both before the release.
// CHECK: %[[A:.*]] = fp8gemm.tile.slice %[[TILES]]#0[%[[ROW]], 0] {{.*}} -> <64x128xf8E4M3FN, shared<swizzle = 128>>
// CHECK: %[[B:.*]] = fp8gemm.tile.slice %[[TILES]]#1[%c0_i32{{.*}}, 0] {{.*}} -> <48x128xf8E4M3FN, shared<swizzle = 128>>
// CHECK: %[[PARTIAL:.*]] = fp8gemm.tile.mma %[[A]], %[[B]]
// CHECK: fp8gemm.tile.promote %[[LEFT]], %[[PARTIAL]]
// CHECK: fp8gemm.tile.slice %[[TILES]]#1[%c48_i32{{.*}}, 0]
// CHECK: %[[PARTIAL:.*]] = fp8gemm.tile.mma
// CHECK: fp8gemm.tile.promote %[[RIGHT]], %[[PARTIAL]]
// CHECK: fp8gemm.channel.release %[[SLOT]]

// A store's rows are a power of two wide, and at most 128 bytes.
// CHECK: %[[PART:.*]] = fp8gemm.tile.extract %[[TOTAL]]#0[0] {{.*}} -> tensor<64x32xf32, #fragment>
// CHECK: fp8gemm.tile.store %[[PART]]
// CHECK: %[[PART:.*]] = fp8gemm.tile.extract %[[TOTAL]]#0[32] {{.*}} -> tensor<64x16xf32, #fragment>
// CHECK: fp8gemm.tile.store %[[PART]], %{{.*}}, %c32_i32
// CHECK: %[[PART:.*]] = fp8gemm.tile.extract %[[TOTAL]]#1[0]
// CHECK: fp8gemm.tile.store %[[PART]], %{{.*}}, %c48_i32
// CHECK: %[[PART:.*]] = fp8gemm.tile.extract %[[TOTAL]]#1[32]
// CHECK: fp8gemm.tile.store %[[PART]], %{{.*}}, %c80_i32
func.func @fragments(%t: !floats) {
  %result = fp8gemm.kernel "k" ins(%t : !floats) outs(%t : !floats) -> !floats attributes {schedule = #schedule} {
  ^bb0(%in: !matrix, %out: !matrix):
    %c0 = arith.constant 0 : i32
    %c128 = arith.constant 128 : i32
    %end = fp8gemm.matrix.size %in[1] : <?x?xf32>
    %channel = fp8gemm.channel.create stages 1 : <!fp8_128x128, !b>
    fp8gemm.warp_specialize {
      fp8gemm.role <"math", warps = 8> {
        %zero = arith.constant dense<0.0> : !accumulator
        %total = scf.for %k = %c0 to %end step %c128 iter_args(%accumulator = %zero) -> !accumulator : i32 {
          %slot, %a, %b = fp8gemm.channel.wait %channel : <!fp8_128x128, !b>
          %partial = fp8gemm.tile.mma %a, %b using(#wgmma) : !fp8_128x128, !b -> !accumulator
          %next = fp8gemm.tile.promote %accumulator, %partial : !accumulator
          fp8gemm.channel.release %slot
          scf.yield %next : !accumulator
        }
        fp8gemm.tile.store %total, %out[%c0, %c0] : !accumulator, <?x?xf32>
      }
    }
  }
  return
}
