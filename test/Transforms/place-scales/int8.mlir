// RUN: %{with-preamble} %s | fp8-opt --split-input-file --fp8gemm-place-scales --verify-diagnostics | FileCheck %s

!integers = tensor<64x64xi32>
!scaled = tensor<64x64xf32>

// An i32 accumulator is exact, so it stays in the tensor cores, and is scaled once it is f32.
// CHECK-LABEL: @after_loop
// CHECK: %[[TOTAL:.*]] = scf.for {{.*}} iter_args(%[[ACCUMULATOR:.*]] = %
// CHECK-NEXT: %[[NEXT:.*]] = fp8gemm.tile.mma %arg0, %arg0, %[[ACCUMULATOR]] using(#mma) :
// CHECK-NEXT: scf.yield %[[NEXT]]
// CHECK: %[[FLOAT:.*]] = arith.sitofp %[[TOTAL]]
// CHECK: %[[SPREAD:.*]] = fp8gemm.tile.broadcast
// CHECK-NEXT: %[[SCALED:.*]] = arith.mulf %[[FLOAT]], %[[SPREAD]]
// CHECK-NEXT: return %[[SCALED]]
func.func @after_loop(%a: !i8_64x128, %s: !matrix, %i: i32) -> !scaled {
  %zero = arith.constant dense<0> : !integers
  %total = scf.for %k = %i to %i step %i iter_args(%accumulator = %zero) -> !integers : i32 {
    %next = fp8gemm.tile.scaled_mma %a scale(%s : !matrix, [1, *]), %a, %accumulator at [%i, %i, %k] using(#wgmma_i8) : !i8_64x128, !i8_64x128 -> !integers
    scf.yield %next : !integers
  }
  %float = arith.sitofp %total : !integers to !scaled
  return %float : !scaled
}

// CHECK-LABEL: @in_loop
// CHECK: scf.for {{.*}} iter_args(%[[ACCUMULATOR:.*]] = %
// CHECK: %[[PARTIAL:.*]] = fp8gemm.tile.mma %arg0, %arg0 using(#mma) : {{.*}} -> tensor<64x64xi32>
// CHECK-NEXT: %[[FLOAT:.*]] = arith.sitofp %[[PARTIAL]]
// CHECK-NEXT: fp8gemm.tile.promote %[[ACCUMULATOR]], %[[FLOAT]] scale(
func.func @in_loop(%a: !i8_64x128, %s: !matrix, %i: i32) {
  %zero = arith.constant dense<0.0> : !scaled
  %total = scf.for %k = %i to %i step %i iter_args(%accumulator = %zero) -> !scaled : i32 {
    %next = fp8gemm.tile.scaled_mma %a scale(%s : !matrix, [1, 128]), %a, %accumulator at [%i, %i, %k] using(#wgmma_i8) : !i8_64x128, !i8_64x128 -> !scaled
    scf.yield %next : !scaled
  }
  return
}

// -----

!integers = tensor<64x64xi32>

func.func @never_converted(%a: !i8_64x128, %s: !matrix, %i: i32) -> !integers {
  %zero = arith.constant dense<0> : !integers
  // expected-error @below {{an integer accumulator must be converted to f32 before its scales can apply}}
  %total = scf.for %k = %i to %i step %i iter_args(%accumulator = %zero) -> !integers : i32 {
    %next = fp8gemm.tile.scaled_mma %a scale(%s : !matrix, [1, *]), %a, %accumulator
            at [%i, %i, %k] using(#wgmma_i8) : !i8_64x128, !i8_64x128 -> !integers
    scf.yield %next : !integers
  }
  return %total : !integers
}
