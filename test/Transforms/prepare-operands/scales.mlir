// RUN: fp8-opt %s --fp8gemm-select-schedule --fp8gemm-prepare-operands | FileCheck %s

!a = tensor<?x1024xf8E4M3FN>
!b = tensor<256x1024xf8E4M3FN>
!result = tensor<?x256xbf16>
#large = #fp8gemm.schedule<tile = [128, 128]>

// Only the call knows the strides of f32 scales, and whether it has a workspace.
// CHECK-LABEL: @floats
// CHECK: fp8gemm.is_aligned
// CHECK: fp8gemm.has_workspace
// CHECK: %[[SCALES:.*]] = scf.if
// CHECK: fp8gemm.pack_scales %arg0 scale(%arg1
// CHECK: scf.yield %arg1
// CHECK: fp8gemm.matmul %arg0 scale(%[[SCALES]]
func.func @floats(%a: !a, %s: tensor<?x8xf32>, %b: !b, %init: !result) -> !result {
  %d = fp8gemm.matmul %a scale(%s, block = [1, 128]), %b outs(%init) schedule(#large)
     : !a, tensor<?x8xf32>, !b -> !result
  return %d : !result
}

// Only the variant that serves a large M gains from repacking.
// CHECK-LABEL: @packed
// CHECK: fp8gemm.dispatch
// CHECK-NEXT: fp8gemm.matmul %arg0 scale(%arg1
// CHECK-NOT: scf.if
// CHECK: %[[SCALES:.*]] = fp8gemm.pack_scales {{.*}} -> tensor<?x8xf32>
// CHECK: fp8gemm.matmul %arg0 scale(%[[SCALES]], block = [1, 128]),
func.func @packed(%a: !a, %s: tensor<?x2xi32>, %b: !b, %init: !result, %m: index) -> !result {
  %result = fp8gemm.dispatch %m among [array<i64: 0, 513>, array<i64: 513, 1000000>] -> !result {
    %d = fp8gemm.matmul %a scale(%s, block = [1, 128], packed), %b outs(%init) schedule(#large)
       : !a, tensor<?x2xi32>, !b -> !result
    fp8gemm.yield %d : !result
  }, {
    %d = fp8gemm.matmul %a scale(%s, block = [1, 128], packed), %b outs(%init) schedule(#large)
       : !a, tensor<?x2xi32>, !b -> !result
    fp8gemm.yield %d : !result
  }
  return %result : !result
}

// A row of seven scales is no whole number of words.
// CHECK-LABEL: @odd_steps
// CHECK: fp8gemm.pack_scales
func.func @odd_steps(%a: tensor<128x896xf8E4M3FN>, %s: tensor<128x7xf8E8M0FNU>,
                     %init: tensor<128x128xbf16>) -> tensor<128x128xbf16> {
  %d = fp8gemm.matmul %a scale(%s, block = [1, 128]), %a outs(%init) schedule(#large)
     : tensor<128x896xf8E4M3FN>, tensor<128x7xf8E8M0FNU>, tensor<128x896xf8E4M3FN> -> tensor<128x128xbf16>
  return %d : tensor<128x128xbf16>
}

// CHECK-LABEL: @small_tile
// CHECK-NEXT: fp8gemm.matmul %arg0 scale(%arg1
func.func @small_tile(%a: !a, %s: tensor<?x2xi32>, %b: !b, %init: !result) -> !result {
  %d = fp8gemm.matmul %a scale(%s, block = [1, 128], packed), %b outs(%init)
       schedule(#fp8gemm.schedule<tile = [64, 128]>) : !a, tensor<?x2xi32>, !b -> !result
  return %d : !result
}

// The second matmul has rows only if bf16 could not hold a product.
// CHECK-LABEL: @dequantized
// CHECK: %[[A:.*]], %[[B:.*]], %[[REDO:.*]] = fp8gemm.dequantize %arg0
// CHECK: %[[FIRST:.*]] = fp8gemm.matmul %[[A]], %[[B]] outs(%arg4)
// CHECK-NOT: dequantize
// CHECK: fp8gemm.matmul %arg0 scale(%arg1, {{.*}} groups(counts %[[REDO]]) outs(%[[FIRST]])
func.func @dequantized(%a: !a, %sa: tensor<?x32xf8E8M0FNU>, %b: !b, %sb: tensor<256x32xf8E8M0FNU>,
                       %init: !result) -> !result {
  %d = fp8gemm.matmul %a scale(%sa, block = [1, 32]), %b scale(%sb, block = [1, 32]) outs(%init)
       schedule(#fp8gemm.schedule<tile = [128, 128], dequantize = true>)
     : !a, tensor<?x32xf8E8M0FNU>, !b, tensor<256x32xf8E8M0FNU> -> !result
  return %d : !result
}
