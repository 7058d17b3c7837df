// RUN: fp8-opt %s --fp8gemm-swap-operands | FileCheck %s

!a = tensor<8x128xf8E5M2>
!b = tensor<256x128xf8E4M3FN>
!result = tensor<8x256xf32>

// Each scale goes with its operand, and the clauses stay.
// CHECK-LABEL: @swapped
// CHECK-NEXT: %[[INIT:.*]] = fp8gemm.transposed %arg4
// CHECK-NEXT: %[[D:.*]] = fp8gemm.matmul %arg2 scale(%arg3, block = [128, *]), %arg0 scale(%arg1, block = [1, 128])
// CHECK-SAME: outs(%[[INIT]]) accumulate fast_accumulation swapped schedule(#fp8gemm.schedule<tile = [64, 8], swap = false>)
// CHECK-SAME: -> tensor<256x8xf32>
// CHECK-NEXT: %[[RESULT:.*]] = fp8gemm.transposed %[[D]]
// CHECK-NEXT: return %[[RESULT]]
func.func @swapped(%a: !a, %sa: tensor<8x1xf32>, %b: !b, %sb: tensor<2x1xf32>, %init: !result) -> !result {
  %d = fp8gemm.matmul %a scale(%sa, block = [1, 128]), %b scale(%sb, block = [128, *]) outs(%init)
       accumulate fast_accumulation schedule(#fp8gemm.schedule<tile = [64, 8], swap = true>)
     : !a, tensor<8x1xf32>, !b, tensor<2x1xf32> -> !result
  return %d : !result
}

// CHECK-LABEL: @as_written
// CHECK-NEXT: fp8gemm.matmul %arg0, %arg1 outs(%arg2)
// CHECK-NEXT: return
func.func @as_written(%a: !a, %b: !b, %init: !result) -> !result {
  %d = fp8gemm.matmul %a, %b outs(%init) schedule(#fp8gemm.schedule<tile = [64, 8], swap = false>)
     : !a, !b -> !result
  return %d : !result
}
