// RUN: %{with-preamble} %s | fp8-opt --fp8gemm-place-scales --canonicalize | FileCheck %s --implicit-check-not=fp8gemm.tile.

!accumulator = tensor<128x128xf32>

// Scales that are constant along K multiply the finished accumulator. Each 128 of K is still added in f32.
// CHECK-LABEL: @per_tensor
// CHECK: %[[SCALE:.*]] = fp8gemm.tile.load_scales {{.*}} block [*, *] {{.*}} -> <1xf32, shared>
// CHECK: %[[TOTAL:.*]] = scf.for {{.*}} iter_args(%[[ACCUMULATOR:.*]] = %
// CHECK-NEXT: %[[PARTIAL:.*]] = fp8gemm.tile.mma %arg0, %arg1 using(#mma) :
// CHECK-NEXT: fp8gemm.tile.promote %[[ACCUMULATOR]], %[[PARTIAL]] :
// CHECK: %[[SPREAD:.*]] = fp8gemm.tile.broadcast %[[SCALE]]
// CHECK-NEXT: %[[SCALED:.*]] = arith.mulf %[[TOTAL]], %[[SPREAD]]
// CHECK-NEXT: return %[[SCALED]]
func.func @per_tensor(%a: !fp8_128x128, %b: !fp8_128x128, %s: !matrix, %row: i32, %column: i32, %end: i32) -> !accumulator {
  %zero = arith.constant dense<0.0> : !accumulator
  %c0 = arith.constant 0 : i32
  %c128 = arith.constant 128 : i32
  %total = scf.for %k = %c0 to %end step %c128 iter_args(%accumulator = %zero) -> !accumulator : i32 {
    %next = fp8gemm.tile.scaled_mma %a scale(%s : !matrix, [*, *]), %b, %accumulator
            at [%row, %column, %k] using(#wgmma) : !fp8_128x128, !fp8_128x128 -> !accumulator
    scf.yield %next : !accumulator
  }
  return %total : !accumulator
}

// CHECK-LABEL: @fast
// CHECK: fp8gemm.tile.load_scales {{.*}} block [1, *] {{.*}} -> <128xf32, shared>
// CHECK: scf.for {{.*}} iter_args(%[[ACCUMULATOR:.*]] = %
// CHECK-NEXT: %[[NEXT:.*]] = fp8gemm.tile.mma %arg0, %arg1, %[[ACCUMULATOR]] using(#mma) :
// CHECK-NEXT: scf.yield %[[NEXT]]
// CHECK: fp8gemm.tile.broadcast {{.*}} over columns step 1
func.func @fast(%a: !fp8_128x128, %b: !fp8_128x128, %s: !matrix, %row: i32, %column: i32, %end: i32) -> !accumulator {
  %zero = arith.constant dense<0.0> : !accumulator
  %c0 = arith.constant 0 : i32
  %c128 = arith.constant 128 : i32
  %total = scf.for %k = %c0 to %end step %c128 iter_args(%accumulator = %zero) -> !accumulator : i32 {
    %next = fp8gemm.tile.scaled_mma %a, %b scale(%s : !matrix, [1, *]), %accumulator
            at [%row, %column, %k] using(#wgmma) {fast_accumulation} : !fp8_128x128, !fp8_128x128 -> !accumulator
    scf.yield %next : !accumulator
  }
  return %total : !accumulator
}

// The parts of a K split are added first, so that only one CTA scales them.
// CHECK-LABEL: @split_k
// CHECK: fp8gemm.tile.load_scales
// CHECK: fp8gemm.tile.mma
// CHECK: %[[ALL:.*]] = fp8gemm.tile.reduce_split_k
// CHECK-NEXT: %[[SPREAD:.*]] = fp8gemm.tile.broadcast
// CHECK-NEXT: arith.mulf %[[ALL]], %[[SPREAD]]
func.func @split_k(%a: !fp8_128x128, %b: !fp8_128x128, %s: !matrix, %row: i32, %column: i32, %end: i32) -> !accumulator {
  %zero = arith.constant dense<0.0> : !accumulator
  %c0 = arith.constant 0 : i32
  %c128 = arith.constant 128 : i32
  %total = scf.for %k = %c0 to %end step %c128 iter_args(%accumulator = %zero) -> !accumulator : i32 {
    %next = fp8gemm.tile.scaled_mma %a scale(%s : !matrix, [*, *]), %b, %accumulator
            at [%row, %column, %k] using(#wgmma) {fast_accumulation} : !fp8_128x128, !fp8_128x128 -> !accumulator
    scf.yield %next : !accumulator
  }
  %all = fp8gemm.tile.reduce_split_k %total over 2 : (!accumulator) -> !accumulator
  return %all : !accumulator
}
