// RUN: fp8-opt %s --fp8gemm-expand-math -o %t
// RUN: FileCheck %s < %t
// What is left is primitive, so the pass accepts it and has nothing more to do.
// RUN: fp8-opt %t --fp8gemm-expand-math | diff %t -

!a = tensor<?x?xf8E4M3FN>
!result = tensor<?x?xf32>

// Only the epilogue is touched.
// CHECK-LABEL: @exp
// CHECK-NEXT: math.exp %arg2
// CHECK: ^bb0(%[[X:.*]]: f32):
// CHECK-NEXT: %[[LOG2E:.*]] = arith.constant 1.44269502
// CHECK-NEXT: %[[EXPONENT:.*]] = arith.mulf %[[X]], %[[LOG2E]]
// CHECK-NEXT: %[[Y:.*]] = math.exp2 %[[EXPONENT]]
// CHECK-NEXT: fp8gemm.yield %[[Y]]
func.func @exp(%a: !a, %init: !result, %scalar: f32) {
  %outside = math.exp %scalar : f32
  %d = fp8gemm.matmul %a, %a outs(%init) : !a, !a -> !result
    epilogue {
    ^bb0(%x: f32):
      %y = math.exp %x : f32
      fp8gemm.yield %y : f32
    }
  return
}

// erf is odd, so one branch-free formula serves both signs.
// CHECK-LABEL: @erf
// CHECK: ^bb0(%[[X:.*]]: f32):
// CHECK: %[[ABS:.*]] = math.absf %[[X]]
// CHECK: math.fma %{{.*}}, %[[ABS]],
// CHECK: %[[COMPLEMENT:.*]] = math.exp2
// CHECK-NEXT: %[[MAGNITUDE:.*]] = arith.subf %{{.*}}, %[[COMPLEMENT]]
// CHECK-NEXT: %[[Y:.*]] = math.copysign %[[MAGNITUDE]], %[[X]]
// CHECK-NEXT: fp8gemm.yield %[[Y]]
func.func @erf(%a: !a, %init: !result) {
  %d = fp8gemm.matmul %a, %a outs(%init) : !a, !a -> !result
    epilogue {
    ^bb0(%x: f32):
      %y = math.erf %x : f32
      fp8gemm.yield %y : f32
    }
  return
}

// Some of these expand to others, which must go too.
// CHECK-LABEL: @polynomials
// CHECK-NOT: math.{{(atan|cos|erfc|exp|expm1|log|log1p|log2|sin|tanh) }}
// CHECK: fp8gemm.yield
func.func @polynomials(%a: !a, %init: !result) {
  %d = fp8gemm.matmul %a, %a outs(%init) : !a, !a -> !result
    epilogue {
    ^bb0(%x: f32):
      %0 = math.atan %x : f32
      %1 = math.cos %0 : f32
      %2 = math.erfc %1 : f32
      %3 = math.expm1 %2 : f32
      %4 = math.log %3 : f32
      %5 = math.log1p %4 : f32
      %6 = math.log2 %5 : f32
      %7 = math.sin %6 : f32
      %8 = math.tanh %7 : f32
      fp8gemm.yield %8 : f32
    }
  return
}

// CHECK-LABEL: @primitive
// CHECK: ^bb0
// CHECK-NEXT: math.rsqrt
// CHECK-NEXT: arith.truncf
// CHECK-NEXT: arith.extf
// CHECK-NEXT: fp8gemm.yield
func.func @primitive(%a: !a, %init: !result) {
  %d = fp8gemm.matmul %a, %a outs(%init) : !a, !a -> !result
    epilogue {
    ^bb0(%x: f32):
      %root = math.rsqrt %x : f32
      %narrow = arith.truncf %root : f32 to bf16
      %y = arith.extf %narrow : bf16 to f32
      fp8gemm.yield %y : f32
    }
  return
}
