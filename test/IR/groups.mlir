// RUN: fp8-opt %s | FileCheck %s
// RUN: fp8-opt %s --mlir-print-op-generic | fp8-opt | fp8-opt | FileCheck %s

!a = tensor<?x128xf8E4M3FN>
!experts = tensor<4x16x128xf8E4M3FN>

// CHECK-LABEL: @ragged
func.func @ragged(%a: !a, %b: !experts, %sb: tensor<4x1x1xf32>, %g: tensor<?xi64>, %init: tensor<?x16xf32>) {
  // CHECK-NEXT: fp8gemm.matmul %arg0, %arg1 scale(%arg2, block = [*, *]) groups(counts %arg3) outs(%arg4)
  // CHECK-SAME: tensor<4x16x128xf8E4M3FN>, tensor<4x1x1xf32>, tensor<?xi64> -> tensor<?x16xf32>
  %counts = fp8gemm.matmul %a, %b scale(%sb, block = [*, *]) groups(counts %g) outs(%init)
          : !a, !experts, tensor<4x1x1xf32>, tensor<?xi64> -> tensor<?x16xf32>
  // CHECK-NEXT: groups(ends %arg3)
  %ends = fp8gemm.matmul %a, %b groups(ends %g) outs(%init) : !a, !experts, tensor<?xi64> -> tensor<?x16xf32>
  // CHECK-NEXT: groups(row_ids %arg3)
  %ids = fp8gemm.matmul %a, %b groups(row_ids %g) outs(%init) : !a, !experts, tensor<?xi64> -> tensor<?x16xf32>
  return
}

// CHECK-LABEL: @stacked
func.func @stacked(%a: !a, %b: !experts, %g: tensor<4xi32>, %init: tensor<4x16x16xf32>) {
  // CHECK-NEXT: fp8gemm.matmul %arg1, %arg1 groups(masked %arg2, expected_m = 5) outs(%arg3)
  %masked = fp8gemm.matmul %b, %b groups(masked %g, expected_m = 5) outs(%init)
          : !experts, !experts, tensor<4xi32> -> tensor<4x16x16xf32>
  // CHECK-NEXT: fp8gemm.matmul %arg1, %arg1 outs(%arg3)
  %batch = fp8gemm.matmul %b, %b outs(%init) : !experts, !experts -> tensor<4x16x16xf32>
  // CHECK-NEXT: fp8gemm.matmul %arg0, %arg0 groups(along_k %arg2) outs(%arg3)
  %along_k = fp8gemm.matmul %a, %a groups(along_k %g) outs(%init) : !a, !a, tensor<4xi32> -> tensor<4x16x16xf32>
  return
}
