// RUN: fp8-opt %s | FileCheck %s
// RUN: fp8-opt %s --mlir-print-op-generic | fp8-opt | fp8-opt | FileCheck %s

!dense = tensor<9x130xf8E4M3FN>
// The values round K up to 4, and the metadata rounds it up to 128 and the rows to 8.
!values = tensor<9x66xf8E4M3FN>
!metadata = tensor<2x256xi8>

// CHECK-LABEL: @either_operand
func.func @either_operand(%x: !dense, %w: !values, %m: !metadata, %s: tensor<9x3xf32>, %init: tensor<9x9xf32>) {
  // CHECK-NEXT: fp8gemm.matmul %arg1 sparse(%arg2), %arg0 outs(%arg4)
  // CHECK-SAME: : tensor<9x66xf8E4M3FN>, tensor<2x256xi8>, tensor<9x130xf8E4M3FN> ->
  %d = fp8gemm.matmul %w sparse(%m), %x outs(%init) : !values, !metadata, !dense -> tensor<9x9xf32>
  // CHECK-NEXT: fp8gemm.matmul %arg0, %arg1 sparse(%arg2) scale(%arg3, block = [1, 64]) outs(%arg4)
  // CHECK-SAME: tensor<9x66xf8E4M3FN>, tensor<2x256xi8>, tensor<9x3xf32> ->
  %e = fp8gemm.matmul %x, %w sparse(%m) scale(%s, block = [1, 64]) outs(%init)
     : !dense, !values, !metadata, tensor<9x3xf32> -> tensor<9x9xf32>
  return
}
