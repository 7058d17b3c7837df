// DEFINE: %{skip} = fp8-opt --fp8gemm-skip-idle-groups
// DEFINE: %{unchanged} = %{skip} | FileCheck %s --check-prefix=BUSY --implicit-check-not=scf.if
// RUN: %{skip} %s | FileCheck %s --implicit-check-not=fp8gemm.tile.

// No math group is idle if it is alone, or if the groups do not divide the rows.
// RUN: sed 's/math(2)/math(1)/' %s | %{unchanged}
// RUN: sed 's/counts/along_k/' %s | %{unchanged}
// RUN: sed 's/!values)/!values over columns)/' %s | %{unchanged}
// RUN: sed 's/counts %values : !values/masked/' %s | %{unchanged}
// BUSY: fp8gemm.tile.mma

#schedule = #fp8gemm.schedule<tile = [128, 128], swap = false, math_groups = 2, mma_n = 128, stages = 2,
  cluster = [1, 1], split_k = 1, raster = 1, unroll = 1, overlap = false, store_buffers = 0,
  ctas_per_sm = 1, evict_first = [false, false]>
!floats = tensor<?x?xf32>
!values = !fp8gemm.matrix<4xi32>
!tile = !fp8gemm.tile<64x128xf8E4M3FN>
!sum = vector<64x64xf32>

// CHECK: ^bb0(%[[MATH_GROUP:[^:]*]]: i32):
// CHECK: ^bb0(%[[ROW:[^:]*]]: i32, %{{[^:]*}}: i32, %[[BEGIN:[^:]*]]: i32, %[[END:[^:]*]]: i32, %{{[^:]*}}: i32, %[[GROUP_END:[^:]*]]: i32):
// CHECK: %[[OFFSET:.*]] = arith.muli %[[MATH_GROUP]], %c64_i32
// CHECK: %[[FIRST:.*]] = arith.addi %[[OFFSET]], %[[ROW]]
// CHECK: %[[IS_BUSY:.*]] = arith.cmpi ult, %[[FIRST]], %[[GROUP_END]]
// CHECK: scf.if %[[IS_BUSY]]
// CHECK: fp8gemm.tile.mma
// CHECK: fp8gemm.tile.store

// The producers count on every math group to release every slot.
// CHECK: } else {
// CHECK-NEXT: scf.for %{{.*}} = %[[BEGIN]] to %[[END]] step %c128_i32 : i32 {
// CHECK-NEXT: %[[SLOT:.*]], %{{.*}} = fp8gemm.channel.wait
// CHECK-NEXT: fp8gemm.channel.release %[[SLOT]]
// CHECK-NEXT: }
func.func @skip(%g: tensor<4xi32>, %t: !floats) {
  %result = fp8gemm.kernel "k" ins(%g : tensor<4xi32>) outs(%t : !floats) -> !floats attributes {schedule = #schedule} {
  ^bb0(%values: !values, %out: !fp8gemm.matrix<?x?xf32>):
    %c4 = arith.constant 4 : i32
    %c128 = arith.constant 128 : i32
    %channel = fp8gemm.channel.create depth 2 : <!tile>
    fp8gemm.warp_groups math(2) {
    ^bb0(%math_group: i32):
      fp8gemm.for_each_tile in [%c128, %c128, %c128] groups(%c4, counts %values : !values) {
      ^bb0(%row: i32, %column: i32, %begin: i32, %end: i32, %group: i32, %group_end: i32):
        %zero = arith.constant dense<0.0> : !sum
        %total = scf.for %k = %begin to %end step %c128 iter_args(%sum = %zero) -> !sum : i32 {
          %slot, %a = fp8gemm.channel.wait %channel : <!tile>
          %next = fp8gemm.tile.mma %a, %a, %sum : !tile, !tile -> !sum
          fp8gemm.channel.release %slot
          scf.yield %next : !sum
        }
        fp8gemm.tile.store %total, %out[%row, %column] : !sum, <?x?xf32>
      }
    } operands {
    ^bb0:
    } scales {
    ^bb0:
    }
  }
  return
}
