// RUN: %{with-preamble} %s | fp8-opt --fp8gemm-split-fragments | FileCheck %s --implicit-check-not=fp8gemm.tile.

#schedule = #fp8gemm.schedule<tile = [128, 32], tile_k = 128, swap = false, math_groups = 1, mma_n = 16, stages = 2,
  cluster = [1, 1], pivot = false, split_k = 1, raster = 1, unroll = 1, overlap = false, store_buffers = 0,
  ctas_per_sm = 1, prefetch = 0, keep_logits = false, evict_first = [false, false],
  hold_stores = false, evict_result = false>
!tile = tensor<128x32xf32>

// There are 2 x 2 fragments. Those side by side are reduced together, and each block is stored from its first columns.
// CHECK-LABEL: @over_columns
// CHECK: %[[TOP_LEFT:.*]] = fp8gemm.tile.read
// CHECK: %[[BOTTOM_LEFT:.*]] = fp8gemm.tile.read
// CHECK: %[[TOP_RIGHT:.*]] = fp8gemm.tile.read
// CHECK: %[[BOTTOM_RIGHT:.*]] = fp8gemm.tile.read
// CHECK: %[[TOP:.*]]:2 = fp8gemm.tile.reduce max %[[TOP_LEFT]], %[[TOP_RIGHT]] block [1, 32]
// CHECK: %[[BOTTOM:.*]]:2 = fp8gemm.tile.reduce max %[[BOTTOM_LEFT]], %[[BOTTOM_RIGHT]] block [1, 32]
// CHECK: %[[FIRST:.*]] = fp8gemm.tile.extract %[[TOP]]#0[0] {{.*}} -> tensor<64x8xf32, #fragment>
// CHECK: fp8gemm.tile.store_blocks %[[FIRST]]
// CHECK: %[[FIRST:.*]] = fp8gemm.tile.extract %[[BOTTOM]]#0[0]
// CHECK: fp8gemm.tile.store_blocks %[[FIRST]], %{{.*}}[%c64_i32
func.func @over_columns(%t: !floats) {
  %result = fp8gemm.kernel "k" outs(%t : !floats) -> !floats attributes {schedule = #schedule} {
  ^bb0(%out: !matrix):
    %c0 = arith.constant 0 : i32
    fp8gemm.warp_specialize {
      fp8gemm.role <"math", warps = 4> {
        %x = fp8gemm.tile.read %out[%c0, %c0] : <?x?xf32> -> !tile
        %amax = fp8gemm.tile.reduce max %x block [1, 32] : (!tile) -> !tile
        fp8gemm.tile.store_blocks %amax, %out[%c0, %c0] block [1, 32] : !tile, <?x?xf32>
      }
    }
  }
  return
}

// Those above each other are reduced together, and are not computed again for their second use.
// CHECK-LABEL: @over_rows
// CHECK: %[[TOP_LEFT:.*]] = fp8gemm.tile.read
// CHECK: %[[BOTTOM_LEFT:.*]] = fp8gemm.tile.read
// CHECK: %[[TOP_RIGHT:.*]] = fp8gemm.tile.read
// CHECK: %[[BOTTOM_RIGHT:.*]] = fp8gemm.tile.read
// CHECK: %[[LEFT:.*]]:2 = fp8gemm.tile.reduce sum %[[TOP_LEFT]], %[[BOTTOM_LEFT]] block [128, 1]
// CHECK: fp8gemm.tile.reduce sum %[[TOP_RIGHT]], %[[BOTTOM_RIGHT]] block [128, 1]
// CHECK: arith.divf %[[TOP_LEFT]], %[[LEFT]]#0
// CHECK-COUNT-4: fp8gemm.tile.store
func.func @over_rows(%t: !floats) {
  %result = fp8gemm.kernel "k" outs(%t : !floats) -> !floats attributes {schedule = #schedule} {
  ^bb0(%out: !matrix):
    %c0 = arith.constant 0 : i32
    fp8gemm.warp_specialize {
      fp8gemm.role <"math", warps = 4> {
        %x = fp8gemm.tile.read %out[%c0, %c0] : <?x?xf32> -> !tile
        %sum = fp8gemm.tile.reduce sum %x block [128, 1] : (!tile) -> !tile
        %y = arith.divf %x, %sum : !tile
        fp8gemm.tile.store %y, %out[%c0, %c0] : !tile, <?x?xf32>
      }
    }
  }
  return
}
