// RUN: fp8-opt %s --fp8gemm-swap-operands | FileCheck %s

#swap = #fp8gemm.schedule<tile = [64, 8], swap = true>
!a = tensor<8x128xf8E4M3FN>
!result = tensor<8x64xf32>

// CHECK-LABEL: @sparse
// CHECK: fp8gemm.matmul %arg1 sparse(%arg2) scale(%arg3, block = [*, 64]), %arg0 layout(columns) outs
func.func @sparse(%a: !a, %b: tensor<64x64xf8E4M3FN>, %m: tensor<8x128xi8>, %s: tensor<1x2xf32>, %init: !result) {
  %d = fp8gemm.matmul %a layout(columns), %b sparse(%m) scale(%s, block = [*, 64]) outs(%init) schedule(#swap)
     : !a, tensor<64x64xf8E4M3FN>, tensor<8x128xi8>, tensor<1x2xf32> -> !result
  return
}

// `swapped` says that the groups now divide the columns.
// CHECK-LABEL: @groups
// CHECK: fp8gemm.matmul %arg1, %arg0 groups(counts %arg2) outs(%{{.*}}) swapped {{.*}} -> tensor<64x8xf32>
func.func @groups(%a: !a, %b: tensor<4x64x128xf8E4M3FN>, %g: tensor<4xi32>, %init: !result) {
  %d = fp8gemm.matmul %a, %b groups(counts %g) outs(%init) schedule(#swap)
     : !a, tensor<4x64x128xf8E4M3FN>, tensor<4xi32> -> !result
  return
}

// The inputs turn with the result, and the region stays as it is.
// CHECK-LABEL: @epilogue
// CHECK-NEXT: %[[BIASES:.*]] = fp8gemm.transposed %arg2
// CHECK: fp8gemm.matmul %arg1, %arg0 ins(%[[BIASES]]) outs(%{{.*}}) gated softmax swapped
// CHECK-SAME: tensor<64x1xbf16> -> tensor<64x8xf32>
// CHECK-NEXT: ^bb0(%[[GATE:.*]]: f32, %[[UP:.*]]: f32, %[[BIAS:.*]]: f32):
// CHECK-NEXT: math.fma %[[GATE]], %[[UP]], %[[BIAS]]
func.func @epilogue(%a: !a, %b: tensor<128x128xf8E4M3FN>, %biases: tensor<1x64xbf16>, %init: !result) {
  %d = fp8gemm.matmul %a, %b ins(%biases) outs(%init) gated softmax schedule(#swap)
     : !a, tensor<128x128xf8E4M3FN>, tensor<1x64xbf16> -> !result
    epilogue {
    ^bb0(%gate: f32, %up: f32, %bias: f32):
      %y = math.fma %gate, %up, %bias : f32
      fp8gemm.yield %y : f32
    }
  return
}

// CHECK-LABEL: @quantized
// CHECK-NEXT: %[[INIT:.*]] = fp8gemm.transposed %arg2
// CHECK-NEXT: %[[S:.*]] = fp8gemm.transposed %arg3
// CHECK-NEXT: %[[D:.*]], %[[SCALE:.*]] = fp8gemm.matmul %arg1, %arg0 outs(%[[INIT]] scale(%[[S]], block = [1, 32]))
// CHECK-SAME: -> tensor<64x8xi8>, tensor<2x8xf32>
// CHECK-NEXT: %[[FIRST:.*]] = fp8gemm.transposed %[[D]]
// CHECK-NEXT: %[[SECOND:.*]] = fp8gemm.transposed %[[SCALE]]
// CHECK-NEXT: return %[[FIRST]], %[[SECOND]]
func.func @quantized(%a: !a, %b: tensor<64x128xf8E4M3FN>, %init: tensor<8x64xi8>, %s: tensor<8x2xf32>)
    -> (tensor<8x64xi8>, tensor<8x2xf32>) {
  %d, %scale = fp8gemm.matmul %a, %b outs(%init scale(%s, block = [1, 32])) schedule(#swap)
             : !a, tensor<64x128xf8E4M3FN> -> tensor<8x64xi8>, tensor<8x2xf32>
  return %d, %scale : tensor<8x64xi8>, tensor<8x2xf32>
}
