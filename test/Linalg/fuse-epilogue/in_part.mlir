// RUN: fp8-opt %s --fp8gemm-fuse-epilogue --verify-diagnostics | FileCheck %s

!a = tensor<8x64xf8E4M3FN>
!d = tensor<8x8xf32>

// CHECK-LABEL: @stops_at_a_shared_value(
// CHECK: %[[X:.*]] = fp8gemm.matmul
// CHECK: math.exp {{.*}} : f32
// CHECK: %[[Y:.*]] = math.sqrt %[[X]]
// CHECK: return %[[X]], %[[Y]]
func.func @stops_at_a_shared_value(%a: !a, %d: !d) -> (!d, !d) {
  %p = fp8gemm.matmul %a, %a outs(%d) : !a, !a -> !d
  %x = math.exp %p : !d
  // expected-remark @below {{the matmul's result has other users}}
  %y = math.sqrt %x : !d
  return %x, %y : !d, !d
}

// CHECK-LABEL: @two_matmuls(
// CHECK: %[[UP:.*]] = fp8gemm.matmul %arg0, %arg1
// CHECK: %[[Y:.*]] = fp8gemm.matmul %arg0, %arg0 ins(%[[UP]])
// CHECK: return %[[Y]]
func.func @two_matmuls(%a: !a, %b: !a, %d: !d, %e: !d) -> !d {
  %gate = fp8gemm.matmul %a, %a outs(%d) : !a, !a -> !d
  %up = fp8gemm.matmul %a, %b outs(%e) : !a, !a -> !d
  %t = math.tanh %gate : !d
  %y = arith.mulf %t, %up : !d
  return %y : !d
}

// An input that an epilogue cannot compute stays outside.
// CHECK-LABEL: @computed_input(
// CHECK: %[[T:.*]] = math.tan %arg1
// CHECK: fp8gemm.matmul %arg0, %arg0 ins(%[[T]])
func.func @computed_input(%a: !a, %x: !d, %d: !d) -> !d {
  %p = fp8gemm.matmul %a, %a outs(%d) : !a, !a -> !d
  %t = math.tan %x : !d
  %y = arith.addf %p, %t : !d
  return %y : !d
}
