// DEFINE: %{lower} = fp8-opt --fp8gemm-lower-tile-loop --allow-unregistered-dialect --cse --canonicalize
// RUN: %{lower} %s | FileCheck %s --check-prefix=COUNTS
// RUN: sed 's/counts %/ends %/' %s | %{lower} | FileCheck %s --check-prefix=ENDS
// RUN: sed 's/counts %/masked %/' %s | %{lower} | FileCheck %s --check-prefix=MASKED
// RUN: sed 's/counts %/along_k %/' %s | %{lower} | FileCheck %s --check-prefix=ALONG-K
// RUN: sed 's/counts %/row_ids %/' %s | %{lower} | FileCheck %s --check-prefix=IDS --implicit-check-not=shared.alloc
// RUN: sed 's/counts %values : !values/masked/' %s | %{lower} \
// RUN:   | FileCheck %s --check-prefix=BATCH --implicit-check-not=shared.alloc --implicit-check-not=llvm.load

#schedule = #fp8gemm.schedule<tile = [128, 64], tile_k = 128, swap = false, math_groups = 2, mma_n = 64, stages = 2,
  cluster = [1, 1], pivot = false, split_k = 1, raster = 1, unroll = 1, overlap = false, store_buffers = 0,
  ctas_per_sm = 1, prefetch = 0, keep_logits = false, evict_first = [false, false],
  hold_stores = false, evict_result = false>
!floats = tensor<?x?xf32>
!values = !fp8gemm.matrix<?xi32>

// A result has 3 x 2 tiles. Each of 4 ragged groups may add a row of tiles.
// COUNTS: arith.minui %{{.*}}, %c14 : index
// Each count is clamped to M, and so is their sum.
// COUNTS: arith.maxsi %{{.*}}, %c0_i32
// COUNTS-NEXT: %[[COUNT:.*]] = arith.minsi %{{.*}}, %c300_i32
// COUNTS-NEXT: %[[BEFORE:.*]] = nvvm.shfl.sync up
// COUNTS-NEXT: %[[SUM:.*]] = arith.addi %[[COUNT]], %[[BEFORE]]
// COUNTS-NEXT: arith.minui %[[SUM]], %c300_i32
// A tile's row counts from its group's start.
// COUNTS: %[[OFFSET:.*]] = arith.muli %{{.*}}, %c128_i32
// COUNTS-NEXT: %[[ROW:.*]] = arith.addi %[[OFFSET]],
// COUNTS: "test.tile"(%[[ROW]], %c0_i32, %c512_i32,

// An end is raised to the ones before it.
// ENDS: %[[END:.*]] = arith.minsi %{{.*}}, %c300_i32
// ENDS-NEXT: %[[BEFORE:.*]] = nvvm.shfl.sync up
// ENDS-NEXT: arith.maxui %[[END]], %[[BEFORE]]

// Each masked group may be full, and starts at row 0.
// MASKED: arith.minui %{{.*}}, %c24 : index
// MASKED: nvvm.barrier0
// MASKED: %[[SIZE:.*]] = arith.subi
// MASKED: %[[ROW:.*]] = arith.muli %{{.*}}, %c128_i32
// MASKED: "test.tile"(%[[ROW]], %c0_i32, %c512_i32, %{{.*}}, %[[SIZE]])

// Along K each group has all 6 tiles, and the table gives its range of K.
// ALONG-K: arith.minsi %{{.*}}, %c512_i32
// ALONG-K: scf.for %[[UNIT:.*]] = %{{.*}} to %c24_i32
// ALONG-K: %[[GROUP:.*]] = arith.divui %[[UNIT]], %c6_i32
// ALONG-K: %[[BEGIN:.*]] = llvm.load
// ALONG-K: %[[END:.*]] = llvm.load
// ALONG-K: "test.tile"(%{{.*}}, %[[BEGIN]], %[[END]], %[[GROUP]], %c300_i32)

// A tile's first row names its group. A tile of padding, or with an id past the last group, is skipped.
// IDS: scf.for {{.*}} to %c6_i32
// IDS: arith.minui %{{.*}}, %c299_i32
// IDS: arith.maxsi %{{.*}}, %c-1_i32
// IDS-NEXT: %[[GROUP:.*]] = arith.minsi %{{.*}}, %c4_i32
// IDS: %[[END:.*]] = arith.minui %{{.*}}, %c300_i32
// IDS: %[[IS_GROUP:.*]] = arith.cmpi ult, %[[GROUP]], %c4_i32
// IDS-NEXT: scf.if %[[IS_GROUP]]
// IDS: "test.tile"(%{{.*}}, %c0_i32, %c512_i32, %[[GROUP]], %[[END]])

// BATCH: operations(%c122880000)
// BATCH: scf.for %[[UNIT:.*]] = %{{.*}} to %c24_i32
// BATCH: %[[GROUP:.*]] = arith.divui %[[UNIT]], %c6_i32
// BATCH: "test.tile"(%{{.*}}, %c0_i32, %c512_i32, %[[GROUP]], %c300_i32)
func.func @groups(%g: tensor<?xi32>, %t: !floats) {
  %result = fp8gemm.kernel "k" ins(%g : tensor<?xi32>) outs(%t : !floats) -> !floats attributes {schedule = #schedule} {
  ^bb0(%values: !values, %out: !fp8gemm.matrix<?x?xf32>):
    %m = arith.constant 300 : i32
    %n = arith.constant 100 : i32
    %k = arith.constant 512 : i32
    %count = arith.constant 4 : i32
    fp8gemm.for_each_tile in [%m, %n, %k] groups(%count, counts %values : !values) {
    ^bb0(%row: i32, %column: i32, %begin: i32, %end: i32, %group: i32, %group_end: i32):
      "test.tile"(%row, %begin, %end, %group, %group_end) : (i32, i32, i32, i32, i32) -> ()
    }
  }
  return
}
