// RUN: fp8-opt %s --fp8gemm-normalize --verify-diagnostics | FileCheck %s

!operand = tensor<8x128xf8E4M3FN>
!result = tensor<8x8xf32>

// Strides are known only at run time, so every operand gets the branch.
// CHECK-LABEL: @by_rows
// CHECK: %[[OK:.*]] = fp8gemm.is_aligned %arg0
// CHECK-NEXT: %[[A:.*]] = scf.if %[[OK]]
// CHECK-NEXT: scf.yield %arg0
// CHECK-NEXT: else
// CHECK-NEXT: %[[COPY:.*]] = fp8gemm.align %arg0
// CHECK-NEXT: scf.yield %[[COPY]]
// CHECK: %[[B:.*]] = scf.if
// CHECK: fp8gemm.align %arg1
// CHECK: fp8gemm.matmul %[[A]], %[[B]] outs(%arg2)
func.func @by_rows(%a: !operand, %b: !operand, %init: !result) {
  %d = fp8gemm.matmul %a, %b outs(%init) : !operand, !operand -> !result
  return
}

// The layout moves from the op to the argument, for the launch description.
// CHECK-LABEL: @by_columns
// CHECK-SAME: %arg1: tensor<8x128xf8E4M3FN> {fp8gemm.layout = "columns"}
// CHECK: fp8gemm.matmul %{{[0-9]+}}, %{{[0-9]+}} outs
func.func @by_columns(%a: !operand, %b: !operand, %init: !result) {
  // expected-remark @below {{B is stored by columns, so each call first copies it}}
  %d = fp8gemm.matmul %a, %b layout(columns) outs(%init) : !operand, !operand -> !result
  return
}

func.func @odd_k(%a: tensor<8x100xf8E4M3FN>, %init: !result) {
  // expected-remark @below {{A has rows of 100 bytes, so each call first copies it}}
  // expected-remark @below {{B has rows of 100 bytes}}
  %d = fp8gemm.matmul %a, %a outs(%init) : tensor<8x100xf8E4M3FN>, tensor<8x100xf8E4M3FN> -> !result
  return
}
