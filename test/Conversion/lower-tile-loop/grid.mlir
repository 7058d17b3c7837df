// DEFINE: %{lower} = fp8-opt --fp8gemm-lower-tile-loop --allow-unregistered-dialect
// RUN: %{lower} %s | FileCheck %s --check-prefix=PERSISTENT
// RUN: sed 's/cluster = .1, 1./cluster = [2, 1]/' %s | %{lower} | FileCheck %s --check-prefix=CLUSTER
// RUN: sed 's/split_k = 1/split_k = 2/' %s | %{lower} \
// RUN:   | FileCheck %s --check-prefix=SPLIT --implicit-check-not=scf.for --implicit-check-not=sm_count

#schedule = #fp8gemm.schedule<tile = [128, 64], tile_k = 128, swap = false, math_groups = 2, mma_n = 64, stages = 2,
  cluster = [1, 1], pivot = false, split_k = 1, raster = 4, unroll = 1, overlap = false, store_buffers = 0,
  ctas_per_sm = 1, prefetch = 0, keep_logits = false, evict_first = [false, false],
  hold_stores = false, evict_result = false>
!floats = tensor<?x?xf32>

// There are 3 x 5 tiles, and no more CTAs than SMs.
// PERSISTENT: %[[SMS:.*]] = fp8gemm.sm_count
// PERSISTENT: %[[RESIDENT:.*]] = arith.maxui %[[SMS]], %c1
// PERSISTENT: %[[GRID:.*]] = arith.minui %[[RESIDENT]], %c15
// PERSISTENT: fp8gemm.kernel {{.*}} grid(%[[GRID]]) operations(%c92160000)
// PERSISTENT: %[[CTAS:.*]] = nvvm.read.ptx.sreg.nctaid.x
// PERSISTENT: scf.for %[[UNIT:.*]] = %{{.*}} to %c15_i32 step %[[CTAS]]
// A raster group is 4 tiles high.
// PERSISTENT: arith.divui %[[UNIT]], %c20_i32
// PERSISTENT: %[[ROW:.*]] = arith.muli %{{.*}}, %c128_i32
// PERSISTENT: %[[COLUMN:.*]] = arith.muli %{{.*}}, %c64_i32
// PERSISTENT: "test.tile"(%[[ROW]], %[[COLUMN]], %c0_i32{{.*}}, %c512_i32)

// There are 2 x 5 pairs of tiles, and a pair of CTAs for each.
// CLUSTER: %[[CLUSTERS:.*]] = arith.minui %{{.*}}, %c10
// CLUSTER: %[[GRID:.*]] = arith.muli %[[CLUSTERS]], %c2
// CLUSTER: grid(%[[GRID]])
// CLUSTER: scf.for {{.*}} to %c10_i32

// Each tile has its own two CTAs, which share the 4 steps of K by rank.
// SPLIT: grid(%c30)
// SPLIT: %[[RANK:.*]] = arith.remui %{{.*}}, %c2_i32
// SPLIT: arith.muli %[[RANK]], %c4_i32
// SPLIT: %[[BEGIN:.*]] = arith.muli %{{.*}}, %c128_i32
// SPLIT: %[[NEXT:.*]] = arith.addi %[[RANK]], %c1_i32
// SPLIT: arith.muli %[[NEXT]], %c4_i32
// SPLIT: %[[END:.*]] = arith.muli %{{.*}}, %c128_i32
// SPLIT: "test.tile"(%{{.*}}, %{{.*}}, %[[BEGIN]], %[[END]])
func.func @grid(%t: !floats) {
  %result = fp8gemm.kernel "k" ins(%t : !floats) outs(%t : !floats) -> !floats attributes {schedule = #schedule} {
  ^bb0(%in: !fp8gemm.matrix<?x?xf32>, %out: !fp8gemm.matrix<?x?xf32>):
    %c300 = arith.constant 300 : i32
    %c512 = arith.constant 512 : i32
    fp8gemm.for_each_tile in [%c300, %c300, %c512] {
    ^bb0(%row: i32, %column: i32, %begin: i32, %end: i32):
      "test.tile"(%row, %column, %begin, %end) : (i32, i32, i32, i32) -> ()
    }
  }
  return
}
