// RUN: fp8-opt %s --fp8gemm-split-fragments | FileCheck %s --implicit-check-not=fp8gemm.tile.broadcast

#schedule = #fp8gemm.schedule<tile = [128, 16], swap = false, math_groups = 1, mma_n = 16, stages = 2,
  cluster = [1, 1], pivot = false, split_k = 1, raster = 1, unroll = 1, overlap = false, store_buffers = 0,
  ctas_per_sm = 1, prefetch = 0, keep_logits = false, evict_first = [false, false],
  hold_stores = false, evict_result = false>
!floats = tensor<?x?xf32>
!sum = vector<128x16xf32>

// The two fragments lie above each other, so they share the columns' scales but not the rows'.
// CHECK: scf.for
// CHECK: %[[ROWS:.*]] = fp8gemm.tile.broadcast %{{.*}}[%c0_i32{{.*}}] over rows
// CHECK: %[[COLUMNS:.*]] = fp8gemm.tile.broadcast {{.*}} over columns
// CHECK: fp8gemm.tile.promote {{.*}} scale(%[[ROWS]], %[[COLUMNS]])
// CHECK: %[[ROWS:.*]] = fp8gemm.tile.broadcast %{{.*}}[%c64_i32{{.*}}] over rows
// CHECK: fp8gemm.tile.promote {{.*}} scale(%[[ROWS]], %[[COLUMNS]])
func.func @column_scales(%t: !floats) {
  %result = fp8gemm.kernel "k" outs(%t : !floats) -> !floats attributes {schedule = #schedule} {
  ^bb0(%out: !fp8gemm.matrix<?x?xf32>):
    %c0 = arith.constant 0 : i32
    fp8gemm.warp_groups math(1) {
    ^bb0(%group: i32):
      %base = fp8gemm.shared.base
      %scales = fp8gemm.shared.view %base : <128xf32>
      %zero = arith.constant dense<0.0> : !sum
      %total = scf.for %k = %c0 to %group step %group iter_args(%sum = %zero) -> !sum : i32 {
        %rows = fp8gemm.tile.broadcast %scales[%c0] over rows step 1 : <128xf32> -> !sum
        %columns = fp8gemm.tile.broadcast %scales[%c0] over columns step 1 : <128xf32> -> !sum
        %next = fp8gemm.tile.promote %sum, %sum scale(%rows, %columns) : !sum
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
