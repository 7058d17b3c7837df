// RUN: fp8-opt %s --split-input-file --fp8gemm-place-scales --verify-diagnostics | FileCheck %s

!tile = !fp8gemm.tile<64x128xi8>
!scales = !fp8gemm.matrix<?x?xf32>
!integers = vector<64x64xi32>
!floats = vector<64x64xf32>

// An i32 sum is exact, so it stays in the tensor cores, and is scaled once it is f32.
// CHECK-LABEL: @after_loop
// CHECK: %[[TOTAL:.*]] = scf.for {{.*}} iter_args(%[[SUM:.*]] = %
// CHECK-NEXT: %[[NEXT:.*]] = fp8gemm.tile.mma %arg0, %arg0, %[[SUM]] :
// CHECK-NEXT: scf.yield %[[NEXT]]
// CHECK: %[[FLOAT:.*]] = arith.sitofp %[[TOTAL]]
// CHECK: %[[FACTOR:.*]] = fp8gemm.tile.broadcast
// CHECK-NEXT: %[[SCALED:.*]] = arith.mulf %[[FLOAT]], %[[FACTOR]]
// CHECK-NEXT: return %[[SCALED]]
func.func @after_loop(%a: !tile, %s: !scales, %i: i32) -> !floats {
  %zero = arith.constant dense<0> : !integers
  %total = scf.for %k = %i to %i step %i iter_args(%sum = %zero) -> !integers : i32 {
    %next = fp8gemm.tile.scaled_mma %a scale(%s : !scales, [1, *]), %a, %sum at [%i, %i, %k] : !tile, !tile -> !integers
    scf.yield %next : !integers
  }
  %float = arith.sitofp %total : !integers to !floats
  return %float : !floats
}

// CHECK-LABEL: @in_loop
// CHECK: scf.for {{.*}} iter_args(%[[SUM:.*]] = %
// CHECK: %[[PARTIAL:.*]] = fp8gemm.tile.mma %arg0, %arg0 : {{.*}} -> vector<64x64xi32>
// CHECK-NEXT: %[[FLOAT:.*]] = arith.sitofp %[[PARTIAL]]
// CHECK-NEXT: fp8gemm.tile.promote %[[SUM]], %[[FLOAT]] scale(
func.func @in_loop(%a: !tile, %s: !scales, %i: i32) {
  %zero = arith.constant dense<0.0> : !floats
  %total = scf.for %k = %i to %i step %i iter_args(%sum = %zero) -> !floats : i32 {
    %next = fp8gemm.tile.scaled_mma %a scale(%s : !scales, [1, 128]), %a, %sum at [%i, %i, %k] : !tile, !tile -> !floats
    scf.yield %next : !floats
  }
  return
}

// -----

!tile = !fp8gemm.tile<64x128xi8>
!integers = vector<64x64xi32>

func.func @never_converted(%a: !tile, %s: !fp8gemm.matrix<?x?xf32>, %i: i32) -> !integers {
  %zero = arith.constant dense<0> : !integers
  // expected-error @below {{an integer sum must be converted to f32 before its scales can apply}}
  %total = scf.for %k = %i to %i step %i iter_args(%sum = %zero) -> !integers : i32 {
    %next = fp8gemm.tile.scaled_mma %a scale(%s : !fp8gemm.matrix<?x?xf32>, [1, *]), %a, %sum
            at [%i, %i, %k] : !tile, !tile -> !integers
    scf.yield %next : !integers
  }
  return %total : !integers
}
