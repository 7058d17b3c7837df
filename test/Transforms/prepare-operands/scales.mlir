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

// CHECK-LABEL: @packed
// CHECK-NOT: scf.if
// CHECK: %[[SCALES:.*]] = fp8gemm.pack_scales {{.*}} -> tensor<?x8xf32>
// CHECK: fp8gemm.matmul %arg0 scale(%[[SCALES]], block = [1, 128]),
func.func @packed(%a: !a, %s: tensor<?x2xi32>, %b: !b, %init: !result) -> !result {
  %d = fp8gemm.matmul %a scale(%s, block = [1, 128], packed), %b outs(%init) schedule(#large)
     : !a, tensor<?x2xi32>, !b -> !result
  return %d : !result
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
