// RUN: %{with-preamble} %s | fp8-opt --fp8gemm-pipeline | FileCheck %s --implicit-check-not=shared.alloc
// RUN: %{with-preamble} %s | sed 's/store_buffers = 2/store_buffers = 0/; s/<"stores".*>]/]/' | fp8-opt --fp8gemm-pipeline \
// RUN:   | FileCheck %s --check-prefix=DIRECT --implicit-check-not=fp8gemm.async

#schedule = #fp8gemm.schedule<tile = [64, 96], tile_k = 128, swap = false, math_groups = 1, mma_n = 96, stages = 2,
  cluster = [1, 1], pivot = false, split_k = 1, raster = 1, unroll = 1, overlap = false, store_buffers = 2,
  ctas_per_sm = 1, prefetch = 0, keep_logits = false, evict_first = [false, false],
  hold_stores = false, evict_result = false>
#plan = #fp8gemm.plan<roles = [<"math", warps = 4>], channels = [], buffers = [<"stores", count = 2, bytes = 8192>]>

// CHECK: %[[EVEN:.*]] = fp8gemm.shared.alloc 8192 align 1024
// CHECK: %[[ODD:.*]] = fp8gemm.shared.alloc 8192 align 1024

// Three stores share two buffers, so the first follows the last store of the previous tile.
// CHECK: fp8gemm.async.await_stores younger 0
// CHECK-NEXT: fp8gemm.async.store {{.*}} via %[[EVEN]]
// CHECK-NEXT: fp8gemm.async.await_stores younger 2
// CHECK-NEXT: fp8gemm.async.store {{.*}} via %[[ODD]]
// CHECK-NEXT: fp8gemm.async.await_stores younger 1
// CHECK-NEXT: fp8gemm.async.store add {{.*}} via %[[EVEN]]
// CHECK-NEXT: }
// CHECK-NEXT: fp8gemm.async.await_stores younger 0

// DIRECT-COUNT-3: fp8gemm.tile.store
func.func @stores(%t: !floats) {
  %result = fp8gemm.kernel "k" ins(%t : !floats) outs(%t : !floats) -> !floats
      attributes {schedule = #schedule, plan = #plan} {
  ^bb0(%in: !matrix, %out: !matrix):
    %c64 = arith.constant 64 : i32
    fp8gemm.warp_specialize {
      fp8gemm.role <"math", warps = 4> {
        %value = arith.constant dense<1.0> : tensor<64x32xf32, #fragment>
        fp8gemm.for_each_tile in [%c64, %c64, %c64] {
        ^bb0(%row: i32, %column: i32, %begin: i32, %end: i32):
          fp8gemm.tile.store %value, %out[%row, %column] : tensor<64x32xf32, #fragment>, <?x?xf32>
          fp8gemm.tile.store %value, %out[%row, %column] : tensor<64x32xf32, #fragment>, <?x?xf32>
          fp8gemm.tile.store add %value, %out[%row, %column] : tensor<64x32xf32, #fragment>, <?x?xf32>
        }
      }
    }
  }
  return
}
