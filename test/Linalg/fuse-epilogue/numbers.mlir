// RUN: fp8-opt %s --fp8gemm-fuse-epilogue | FileCheck %s --implicit-check-not=linalg. --implicit-check-not=from_elements
// RUN: fp8-run %s --device=sim | FileCheck %s --check-prefix=VALUES

// VALUES-COUNT-2: correct: relative error

!a = tensor<8x32xf8E4M3FN>
!d = tensor<8x8xf32>

// CHECK-LABEL: @factor(
// CHECK: fp8gemm.matmul %arg0, %arg1 ins(%arg2) outs(%arg3)
// CHECK-NEXT: ^bb0(%[[P:.*]]: f32, %[[S:.*]]: f32):
// CHECK-NEXT: arith.mulf %[[P]], %[[S]]
func.func @factor(%a: !a, %b: !a, %s: f32, %d: !d) -> !d {
  %p = fp8gemm.matmul %a, %b outs(%d) : !a, !a -> !d
  %factors = tensor.splat %s : !d
  %y = linalg.mul ins(%p, %factors : !d, !d) outs(%d : !d) -> !d
  return %y : !d
}

// CHECK-LABEL: @after_a_number(
// CHECK: fp8gemm.matmul %arg0, %arg1 ins(%arg2) outs(%arg3)
// CHECK-NEXT: ^bb0(%[[P:.*]]: f32, %[[S:.*]]: f32):
// CHECK-NEXT: %[[X:.*]] = arith.subf %[[P]], %[[S]]
// CHECK-NEXT: math.tanh %[[X]]
func.func @after_a_number(%a: !a, %b: !a, %s: f32, %d: !d) -> !d {
  %p = fp8gemm.matmul %a, %b ins(%s) outs(%d) : !a, !a, f32 -> !d
    epilogue {
    ^bb0(%x: f32, %shift: f32):
      %shifted = arith.subf %x, %shift : f32
      fp8gemm.yield %shifted : f32
    }
  %y = linalg.tanh ins(%p : !d) outs(%d : !d) -> !d
  return %y : !d
}
