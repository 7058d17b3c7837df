// RUN: fp8-opt %s --fp8gemm-map-elementwise | FileCheck %s

!a = tensor<8x64xi8>
!t = tensor<64x8xi8>
!d = tensor<8x8xi32>

// CHECK-LABEL: @read_by_a_matmul(
// CHECK-NEXT: %[[A:.*]] = fp8gemm.transposed %arg0
// CHECK-NEXT: fp8gemm.matmul %[[A]], %[[A]]
func.func @read_by_a_matmul(%t: !t, %d: !d) -> !d {
  %empty = tensor.empty() : !a
  %a = linalg.transpose ins(%t : !t) outs(%empty : !a) permutation = [1, 0]
  %p = fp8gemm.matmul %a, %a outs(%d) : !a, !a -> !d
  return %p : !d
}

// CHECK-LABEL: @returned_too(
// CHECK-NEXT: %[[VIEW:.*]] = fp8gemm.transposed %arg0
// CHECK-NEXT: %[[COPY:.*]] = fp8gemm.map ins(%[[VIEW]] : {{.*}}) outs(%arg1
// CHECK: fp8gemm.matmul %[[COPY]], %[[COPY]]
func.func @returned_too(%t: !t, %empty: !a, %d: !d) -> (!d, !a) {
  %a = linalg.transpose ins(%t : !t) outs(%empty : !a) permutation = [1, 0]
  %p = fp8gemm.matmul %a, %a outs(%d) : !a, !a -> !d
  return %p, %a : !d, !a
}
