// RUN: %{with-preamble} %s | fp8-opt --fp8gemm-place-scales | FileCheck %s

!values = !fp8gemm.matrix<?xi32>
!accumulator = tensor<128x128xf32>

// A group may start at any row, so each row needs its own scale. The columns are still aligned.
// CHECK-LABEL: @counts
// CHECK: fp8gemm.tile.load_scales {{.*}} block [128, 128] step 1 {{.*}} -> <128xf32, shared>
// CHECK: fp8gemm.tile.load_scales {{.*}} block [128, 128] step 128 {{.*}} -> <1xf32, shared>
func.func @counts(%a: !fp8_128x128, %s: !matrix, %g: !values, %i: i32) {
  %zero = arith.constant dense<0.0> : !accumulator
  fp8gemm.for_each_tile in [%i, %i, %i] groups(%i, counts %g : !values) {
  ^bb0(%row: i32, %column: i32, %begin: i32, %end: i32, %group: i32, %group_end: i32):
    %total = scf.for %k = %begin to %end step %i iter_args(%accumulator = %zero) -> !accumulator : i32 {
      %next = fp8gemm.tile.scaled_mma %a scale(%s : !matrix, [128, 128]), %a scale(%s : !matrix, [128, 128]), %accumulator
              at [%row, %column, %k] using(#wgmma) : !fp8_128x128, !fp8_128x128 -> !accumulator
      scf.yield %next : !accumulator
    }
  }
  return
}

// CHECK-LABEL: @swapped
// CHECK: fp8gemm.tile.broadcast {{.*}} over rows step 128
// CHECK: fp8gemm.tile.broadcast {{.*}} over columns step 1 :
func.func @swapped(%a: !fp8_128x128, %s: !matrix, %g: !values, %i: i32) {
  %zero = arith.constant dense<0.0> : !accumulator
  fp8gemm.for_each_tile in [%i, %i, %i] groups(%i, ends %g : !values over columns) {
  ^bb0(%row: i32, %column: i32, %begin: i32, %end: i32, %group: i32, %group_end: i32):
    %total = scf.for %k = %begin to %end step %i iter_args(%accumulator = %zero) -> !accumulator : i32 {
      %next = fp8gemm.tile.scaled_mma %a scale(%s : !matrix, [128, 128]), %a scale(%s : !matrix, [128, 128]), %accumulator
              at [%row, %column, %k] using(#wgmma) : !fp8_128x128, !fp8_128x128 -> !accumulator
      scf.yield %next : !accumulator
    }
  }
  return
}

// The up weights start N rows after the gate's, so a step must divide N. If N is unknown, only 1 is sure to.
// CHECK-LABEL: @gated
// CHECK: fp8gemm.tile.broadcast {{.*}} over columns step 32 :
// CHECK: fp8gemm.tile.broadcast {{.*}} over columns step 1 :
func.func @gated(%a: !fp8_128x128, %s: !matrix, %row: i32, %column: i32, %n: i32) {
  %zero = arith.constant dense<0.0> : !accumulator
  %c160 = arith.constant 160 : i32
  %static = arith.addi %column, %c160 : i32
  %dynamic = arith.addi %column, %n : i32
  %total:2 = scf.for %k = %n to %n step %n iter_args(%x = %zero, %y = %zero) -> (!accumulator, !accumulator) : i32 {
    %next_x = fp8gemm.tile.scaled_mma %a, %a scale(%s : !matrix, [128, 128]), %x
              at [%row, %static, %k] using(#wgmma) : !fp8_128x128, !fp8_128x128 -> !accumulator
    %next_y = fp8gemm.tile.scaled_mma %a, %a scale(%s : !matrix, [128, 128]), %y
              at [%row, %dynamic, %k] using(#wgmma) : !fp8_128x128, !fp8_128x128 -> !accumulator
    scf.yield %next_x, %next_y : !accumulator, !accumulator
  }
  return
}
