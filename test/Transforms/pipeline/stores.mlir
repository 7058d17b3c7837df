// RUN: fp8-opt %s --fp8gemm-pipeline | FileCheck %s --implicit-check-not=shared.alloc
// RUN: sed 's/store_buffers = 2/store_buffers = 0/' %s | fp8-opt --fp8gemm-pipeline \
// RUN:   | FileCheck %s --check-prefix=DIRECT --implicit-check-not=fp8gemm.async

#schedule = #fp8gemm.schedule<tile = [64, 96], swap = false, math_groups = 1, mma_n = 96, stages = 2,
  cluster = [1, 1], pivot = false, split_k = 1, raster = 1, unroll = 1, overlap = false, store_buffers = 2,
  ctas_per_sm = 1, prefetch = 0, keep_logits = false, evict_first = [false, false],
  hold_stores = false, evict_result = false>
!floats = tensor<?x?xf32>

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
  %result = fp8gemm.kernel "k" ins(%t : !floats) outs(%t : !floats) -> !floats attributes {schedule = #schedule} {
  ^bb0(%in: !fp8gemm.matrix<?x?xf32>, %out: !fp8gemm.matrix<?x?xf32>):
    %c64 = arith.constant 64 : i32
    fp8gemm.warp_groups math(1) {
    ^bb0(%group: i32):
      %value = arith.constant dense<1.0> : vector<64x32xf32>
      fp8gemm.for_each_tile in [%c64, %c64, %c64] {
      ^bb0(%row: i32, %column: i32, %begin: i32, %end: i32):
        fp8gemm.tile.store %value, %out[%row, %column] : vector<64x32xf32>, <?x?xf32>
        fp8gemm.tile.store %value, %out[%row, %column] : vector<64x32xf32>, <?x?xf32>
        fp8gemm.tile.store add %value, %out[%row, %column] : vector<64x32xf32>, <?x?xf32>
      }
    } operands {
    ^bb0:
    } scales {
    ^bb0:
    }
  }
  return
}
