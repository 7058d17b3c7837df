// RUN: fp8-opt %s --fp8gemm-lower-tile-loop | FileCheck %s --implicit-check-not=shared.alloc --implicit-check-not=scf.for

#schedule = #fp8gemm.schedule<tile = [64, 64], tile_k = 128, swap = false, math_groups = 1, mma_n = 64, stages = 2,
  cluster = [1, 1], pivot = false, split_k = 1, raster = 1, unroll = 1, overlap = false, store_buffers = 0,
  ctas_per_sm = 1, prefetch = 0, keep_logits = false, evict_first = [false, false],
  hold_stores = false, evict_result = false>
!floats = tensor<?x?xf32>

// One warp fills one table, after the kernel that may have written the counts and before the roles part.
// An unknown number of groups gets room for 4096 and the entry that ends them.
// CHECK: fp8gemm.shared.alloc 32776 align 8
// CHECK: nvvm.griddepcontrol wait
// CHECK: scf.if
// CHECK: scf.for {{.*}} step %c32_i32
// An i64 is clamped before it is narrowed.
// CHECK: llvm.load {{.*}} : !llvm.ptr<1> -> i64
// CHECK: %[[CLAMPED:.*]] = arith.minsi {{.*}} : i64
// CHECK: arith.trunci %[[CLAMPED]]
// CHECK: nvvm.barrier0
// CHECK: fp8gemm.warp_specialize
// CHECK: llvm.load {{.*}} : !llvm.ptr<3> -> i32
// CHECK: scf.for
// CHECK: fp8gemm.role <"operands"
// CHECK: llvm.load {{.*}} : !llvm.ptr<3> -> i32
// CHECK: scf.for
func.func @table(%g: tensor<?xi64>, %t: !floats) {
  %result = fp8gemm.kernel "k" ins(%g : tensor<?xi64>) outs(%t : !floats) -> !floats attributes {schedule = #schedule} {
  ^bb0(%values: !fp8gemm.matrix<?xi64>, %out: !fp8gemm.matrix<?x?xf32>):
    %n = arith.constant 300 : i32
    %count = fp8gemm.matrix.size %values[0] : <?xi64>
    fp8gemm.warp_specialize {
      fp8gemm.role <"math", warps = 4> {
        fp8gemm.for_each_tile in [%n, %n, %n] groups(%count, counts %values : !fp8gemm.matrix<?xi64>) {
        ^bb0(%row: i32, %column: i32, %begin: i32, %end: i32, %group: i32, %group_end: i32):
        }
      }
      fp8gemm.role <"operands", warps = 1, elected = true> {
        fp8gemm.for_each_tile in [%n, %n, %n] groups(%count, counts %values : !fp8gemm.matrix<?xi64>) {
        ^bb0(%row: i32, %column: i32, %begin: i32, %end: i32, %group: i32, %group_end: i32):
        }
      }
    }
  }
  return
}
