// RUN: %{with-preamble} %s | fp8-opt --fp8gemm-place-scales --canonicalize | FileCheck %s --implicit-check-not=fp8gemm.tile.

!accumulator = tensor<128x128xf32>

// Scales that change along K are applied by a promotion, fast accumulation or not.
// CHECK-LABEL: @blocks
// CHECK: scf.for %[[K:.*]] = {{.*}} iter_args(%[[ACCUMULATOR:.*]] = %
// CHECK-NEXT: %[[SA:.*]] = fp8gemm.tile.load_scales %arg2[%arg3, %[[K]]] block [1, 128] step 1 {{.*}} -> <128xf32, shared>
// CHECK-NEXT: %[[ROWS:.*]] = fp8gemm.tile.broadcast %[[SA]]{{.*}} over rows step 1
// CHECK-NEXT: %[[SB:.*]] = fp8gemm.tile.load_scales %arg2[%arg4, %[[K]]] block [128, 128] step 128 {{.*}} -> <1xf32, shared>
// CHECK-NEXT: %[[COLUMNS:.*]] = fp8gemm.tile.broadcast %[[SB]]{{.*}} over columns step 128
// CHECK-NEXT: %[[PARTIAL:.*]] = fp8gemm.tile.mma %arg0, %arg1 using(#mma) :
// CHECK-NEXT: %[[NEXT:.*]] = fp8gemm.tile.promote %[[ACCUMULATOR]], %[[PARTIAL]] scale(%[[ROWS]], %[[COLUMNS]])
// CHECK-NEXT: scf.yield %[[NEXT]]
func.func @blocks(%a: !fp8_128x128, %b: !fp8_128x128, %s: !matrix, %row: i32, %column: i32, %end: i32) -> !accumulator {
  %zero = arith.constant dense<0.0> : !accumulator
  %c0 = arith.constant 0 : i32
  %c128 = arith.constant 128 : i32
  %total = scf.for %k = %c0 to %end step %c128 iter_args(%accumulator = %zero) -> !accumulator : i32 {
    %next = fp8gemm.tile.scaled_mma %a scale(%s : !matrix, [1, 128]), %b scale(%s : !matrix, [128, 128]), %accumulator
            at [%row, %column, %k] using(#wgmma) {fast_accumulation} : !fp8_128x128, !fp8_128x128 -> !accumulator
    scf.yield %next : !accumulator
  }
  return %total : !accumulator
}

// The shorter block cuts the tile, and the longer one's scales are loaded once.
// CHECK-LABEL: @short_blocks
// CHECK: scf.for %[[K:.*]] = {{.*}} iter_args
// CHECK-NEXT: fp8gemm.tile.load_scales %arg2[%arg3, %[[K]]] block [1, 64]
// CHECK-NEXT: %[[FIRST:.*]] = fp8gemm.tile.broadcast
// CHECK-NEXT: fp8gemm.tile.load_scales %arg2[%arg4, %[[K]]] block [32, 128] step 32 {{.*}} -> <4xf32, shared>
// CHECK-NEXT: %[[COLUMNS:.*]] = fp8gemm.tile.broadcast
// CHECK-COUNT-2: fp8gemm.tile.slice {{.*}}, 0] {{.*}} -> <128x64xf8E4M3FN, shared<swizzle = 128>>
// CHECK-NEXT: fp8gemm.tile.mma
// CHECK-NEXT: %[[HALF:.*]] = fp8gemm.tile.promote {{.*}} scale(%[[FIRST]], %[[COLUMNS]])
// CHECK-NEXT: %[[K64:.*]] = arith.addi %[[K]], %c64_i32
// CHECK-NEXT: fp8gemm.tile.load_scales %arg2[%arg3, %[[K64]]] block [1, 64]
// CHECK-NEXT: %[[SECOND:.*]] = fp8gemm.tile.broadcast
// CHECK-COUNT-2: fp8gemm.tile.slice {{.*}}, 64] {{.*}} -> <128x64xf8E4M3FN, shared<swizzle = 128>>
// CHECK-NEXT: fp8gemm.tile.mma
// CHECK-NEXT: fp8gemm.tile.promote %[[HALF]], {{.*}} scale(%[[SECOND]], %[[COLUMNS]])
func.func @short_blocks(%a: !fp8_128x128, %b: !fp8_128x128, %s: !matrix, %row: i32, %column: i32, %end: i32) -> !accumulator {
  %zero = arith.constant dense<0.0> : !accumulator
  %c0 = arith.constant 0 : i32
  %c128 = arith.constant 128 : i32
  %total = scf.for %k = %c0 to %end step %c128 iter_args(%accumulator = %zero) -> !accumulator : i32 {
    %next = fp8gemm.tile.scaled_mma %a scale(%s : !matrix, [1, 64]), %b scale(%s : !matrix, [32, 128]), %accumulator
            at [%row, %column, %k] using(#wgmma) : !fp8_128x128, !fp8_128x128 -> !accumulator
    scf.yield %next : !accumulator
  }
  return %total : !accumulator
}
