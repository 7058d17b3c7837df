// RUN: fp8-opt %s --fp8gemm-place-scales --canonicalize | FileCheck %s --implicit-check-not=fp8gemm.tile.

!tile = !fp8gemm.tile<128x128xf8E4M3FN>
!scales = !fp8gemm.matrix<?x?xf32>
!sum = vector<128x128xf32>

// Scales that are constant along K multiply the finished sum. Each 128 of K is still added in f32.
// CHECK-LABEL: @per_tensor
// CHECK: %[[SCALE:.*]] = fp8gemm.tile.load_scales {{.*}} block [*, *] {{.*}} -> <1xf32>
// CHECK: %[[TOTAL:.*]] = scf.for {{.*}} iter_args(%[[SUM:.*]] = %
// CHECK-NEXT: %[[PARTIAL:.*]] = fp8gemm.tile.mma %arg0, %arg1 :
// CHECK-NEXT: fp8gemm.tile.promote %[[SUM]], %[[PARTIAL]] :
// CHECK: %[[FACTOR:.*]] = fp8gemm.tile.broadcast %[[SCALE]]
// CHECK-NEXT: %[[SCALED:.*]] = arith.mulf %[[TOTAL]], %[[FACTOR]]
// CHECK-NEXT: return %[[SCALED]]
func.func @per_tensor(%a: !tile, %b: !tile, %s: !scales, %row: i32, %column: i32, %end: i32) -> !sum {
  %zero = arith.constant dense<0.0> : !sum
  %c0 = arith.constant 0 : i32
  %c128 = arith.constant 128 : i32
  %total = scf.for %k = %c0 to %end step %c128 iter_args(%sum = %zero) -> !sum : i32 {
    %next = fp8gemm.tile.scaled_mma %a scale(%s : !scales, [*, *]), %b, %sum
            at [%row, %column, %k] : !tile, !tile -> !sum
    scf.yield %next : !sum
  }
  return %total : !sum
}

// CHECK-LABEL: @fast
// CHECK: fp8gemm.tile.load_scales {{.*}} block [1, *] {{.*}} -> <128xf32>
// CHECK: scf.for {{.*}} iter_args(%[[SUM:.*]] = %
// CHECK-NEXT: %[[NEXT:.*]] = fp8gemm.tile.mma %arg0, %arg1, %[[SUM]] :
// CHECK-NEXT: scf.yield %[[NEXT]]
// CHECK: fp8gemm.tile.broadcast {{.*}} over columns step 1
func.func @fast(%a: !tile, %b: !tile, %s: !scales, %row: i32, %column: i32, %end: i32) -> !sum {
  %zero = arith.constant dense<0.0> : !sum
  %c0 = arith.constant 0 : i32
  %c128 = arith.constant 128 : i32
  %total = scf.for %k = %c0 to %end step %c128 iter_args(%sum = %zero) -> !sum : i32 {
    %next = fp8gemm.tile.scaled_mma %a, %b scale(%s : !scales, [1, *]), %sum
            at [%row, %column, %k] {fast_accumulation} : !tile, !tile -> !sum
    scf.yield %next : !sum
  }
  return %total : !sum
}

// The parts of a K split are added first, so that only one CTA scales them.
// CHECK-LABEL: @split_k
// CHECK: fp8gemm.tile.load_scales
// CHECK: fp8gemm.tile.mma
// CHECK: %[[ALL:.*]] = fp8gemm.tile.reduce_split_k
// CHECK-NEXT: %[[FACTOR:.*]] = fp8gemm.tile.broadcast
// CHECK-NEXT: arith.mulf %[[ALL]], %[[FACTOR]]
func.func @split_k(%a: !tile, %b: !tile, %s: !scales, %row: i32, %column: i32, %end: i32) -> !sum {
  %zero = arith.constant dense<0.0> : !sum
  %c0 = arith.constant 0 : i32
  %c128 = arith.constant 128 : i32
  %total = scf.for %k = %c0 to %end step %c128 iter_args(%sum = %zero) -> !sum : i32 {
    %next = fp8gemm.tile.scaled_mma %a scale(%s : !scales, [*, *]), %b, %sum
            at [%row, %column, %k] {fast_accumulation} : !tile, !tile -> !sum
    scf.yield %next : !sum
  }
  %all = fp8gemm.tile.reduce_split_k %total over 2 : (!sum) -> !sum
  return %all : !sum
}
