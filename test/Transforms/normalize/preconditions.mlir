// RUN: fp8-opt %s --fp8gemm-normalize | FileCheck %s --implicit-check-not=cf.assert

!a = tensor<8x128xf8E4M3FN>
!result = tensor<8x8xf32>

// CHECK-LABEL: @counts
// CHECK: %[[G:.*]] = tensor.dim %arg1, %c0
// CHECK: %[[FITS:.*]] = arith.cmpi ult, %[[G]], %c4097
// CHECK-NEXT: cf.assert %[[FITS]], "the number of groups must be at most 4096"
// CHECK: cf.assert {{.*}} "the group vector must have as many groups as B"
func.func @counts(%a: !a, %b: tensor<?x8x128xf8E4M3FN>, %g: tensor<?xi32>, %init: !result) {
  %d = fp8gemm.matmul %a, %b groups(counts %g) outs(%init) : !a, tensor<?x8x128xf8E4M3FN>, tensor<?xi32> -> !result
  return
}

// CHECK-LABEL: @row_ids
// CHECK: cf.assert {{.*}} "there must be a group id for each row of A"
func.func @row_ids(%a: !a, %b: tensor<4x8x128xf8E4M3FN>, %g: tensor<?xi32>, %init: !result) {
  %d = fp8gemm.matmul %a, %b groups(row_ids %g) outs(%init) : !a, tensor<4x8x128xf8E4M3FN>, tensor<?xi32> -> !result
  return
}

// CHECK-LABEL: @int8
// CHECK: cf.assert {{.*}} "K must be at most
// CHECK: cf.assert {{.*}} "an i32 accumulator could overflow: K must be at most 131071"
// CHECK: cf.assert {{.*}} "A and B must have the same K"
func.func @int8(%a: tensor<8x?xi8>, %b: tensor<8x?xi8>, %init: !result) {
  %d = fp8gemm.matmul %a, %b outs(%init) : tensor<8x?xi8>, tensor<8x?xi8> -> !result
  return
}

// TMA reads the metadata too, so that may need a copy of its own.
// CHECK-LABEL: @sparse
// CHECK: cf.assert {{.*}} "B is sparse, so it must have 2 columns for each 4 of K"
// CHECK: cf.assert {{.*}} "the metadata of B must have a row for each 8 of B's"
// CHECK: cf.assert {{.*}} "the metadata of B must have 128 columns for each 128 of K"
// CHECK: fp8gemm.is_aligned %arg2
// CHECK-NEXT: %[[METADATA:.*]] = scf.if
// CHECK: fp8gemm.matmul {{.*}} sparse(%[[METADATA]])
func.func @sparse(%a: !a, %b: tensor<8x?xf8E4M3FN>, %m: tensor<?x?xi8>, %init: !result) {
  %d = fp8gemm.matmul %a, %b sparse(%m) outs(%init) : !a, tensor<8x?xf8E4M3FN>, tensor<?x?xi8> -> !result
  return
}

// The input's one row is broadcast, so only its columns are checked.
// CHECK-LABEL: @epilogue
// CHECK: cf.assert {{.*}} "N must be at most
// CHECK: cf.assert {{.*}} "B is gated, so it must have 2 rows for each column of the result"
// CHECK: cf.assert {{.*}} "the scale of the result must have a column for each 32 of the result's"
// CHECK: cf.assert {{.*}} "input 0 must have as many columns as the result, or a static size of 1"
func.func @epilogue(%a: !a, %b: tensor<?x128xf8E4M3FN>, %c: tensor<1x?xf32>,
                    %init: tensor<8x?xi8>, %s: tensor<8x?xf32>) {
  %d:2 = fp8gemm.matmul %a, %b ins(%c) outs(%init scale(%s, block = [1, 32])) gated
       : !a, tensor<?x128xf8E4M3FN>, tensor<1x?xf32> -> tensor<8x?xi8>, tensor<8x?xf32>
    epilogue {
    ^bb0(%gate: f32, %up: f32, %bias: f32):
      %y = math.fma %gate, %up, %bias : f32
      fp8gemm.yield %y : f32
    }
  return
}
