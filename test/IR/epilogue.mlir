// RUN: fp8-opt %s | FileCheck %s
// RUN: fp8-opt %s --mlir-print-op-generic | fp8-opt | fp8-opt | FileCheck %s

!a = tensor<8x128xf8E4M3FN>
!b = tensor<80x128xf8E4M3FN>

// CHECK-LABEL: @inputs
// CHECK-NEXT: fp8gemm.matmul %arg0, %arg1 ins(%arg2, %arg3) outs(%arg4)
// CHECK-SAME: tensor<1x80xbf16>, tensor<8x1xf16> -> tensor<8x80xf32> epilogue {
// CHECK-NEXT: ^bb0(%[[X:.*]]: f32, %[[BIAS:.*]]: f32, %[[GAIN:.*]]: f32):
// CHECK-NEXT: %[[Y:.*]] = math.fma %[[X]], %[[GAIN]], %[[BIAS]]
// CHECK-NEXT: fp8gemm.yield %[[Y]] : f32
func.func @inputs(%a: !a, %b: !b, %biases: tensor<1x80xbf16>, %gains: tensor<8x1xf16>, %init: tensor<8x80xf32>) {
  %d = fp8gemm.matmul %a, %b ins(%biases, %gains) outs(%init)
     : !a, !b, tensor<1x80xbf16>, tensor<8x1xf16> -> tensor<8x80xf32>
    epilogue {
    ^bb0(%x: f32, %bias: f32, %gain: f32):
      %y = math.fma %x, %gain, %bias : f32
      fp8gemm.yield %y : f32
    }
  return
}

// CHECK-LABEL: @gated
// CHECK-NEXT: outs(%arg2) gated softmax : {{.*}} -> tensor<8x40xf32> epilogue {
func.func @gated(%a: !a, %b: !b, %init: tensor<8x40xf32>) {
  %d = fp8gemm.matmul %a, %b outs(%init) softmax gated : !a, !b -> tensor<8x40xf32>
    epilogue {
    ^bb0(%gate: f32, %up: f32):
      %y = arith.mulf %gate, %up : f32
      fp8gemm.yield %y : f32
    }
  return
}

// A partial block has a scale of its own.
// CHECK-LABEL: @quantized
// CHECK-NEXT: fp8gemm.matmul %arg0, %arg1 outs(%arg2 scale(%arg3, block = [1, 32]))
// CHECK-SAME: -> tensor<8x80xf8E5M2>, tensor<8x3xf8E8M0FNU>
func.func @quantized(%a: !a, %b: !b, %init: tensor<8x80xf8E5M2>, %s: tensor<8x3xf8E8M0FNU>) {
  %d, %scale = fp8gemm.matmul %a, %b outs(%init scale(%s, block = [1, 32]))
             : !a, !b -> tensor<8x80xf8E5M2>, tensor<8x3xf8E8M0FNU>
  return
}
