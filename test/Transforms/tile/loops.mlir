// RUN: fp8-opt %s --fp8gemm-select-schedule --fp8gemm-tile | FileCheck %s

!a = tensor<?x512xf8E4M3FN>
!b = tensor<200x512xf8E5M2>
!result = tensor<?x200xf32>

// CHECK-LABEL: @loops
// CHECK: fp8gemm.kernel "matmul" ins(%arg0, %arg1, %arg2 : {{.*}}) outs(%arg3 : {{.*}} #fp8gemm.schedule<tile = [128, 64]
// CHECK-NEXT: ^bb0(%[[A:.*]]: !fp8gemm.matrix<?x512xf8E4M3FN>, %[[SA:.*]]: !fp8gemm.matrix<?x4xf32>,
// CHECK-SAME: %[[B:.*]]: !fp8gemm.matrix<200x512xf8E5M2>, %[[D:.*]]: !fp8gemm.matrix<?x200xf32>)
// CHECK: %[[M:.*]] = fp8gemm.matrix.size %[[A]][0]
// CHECK: fp8gemm.for_each_tile in[%[[M]], %c200_i32, %c512_i32]
// CHECK-NEXT: ^bb0(%[[ROW:[a-z0-9]+]]: i32, %[[COLUMN:[a-z0-9]+]]: i32, %[[BEGIN:[a-z0-9]+]]: i32, %[[END:[a-z0-9]+]]: i32
// CHECK: %[[ZERO:.*]] = arith.constant dense<0.000000e+00> : tensor<128x64xf32>
// CHECK: %[[TOTAL:.*]] = scf.for %[[K:.*]] = %[[BEGIN]] to %[[END]] step %c128_i32 iter_args(%[[ACCUMULATOR:.*]] = %[[ZERO]])
// CHECK: %[[TA:.*]] = fp8gemm.tile.load %[[A]][%[[ROW]], %[[K]]] {{.*}} -> <128x128xf8E4M3FN, shared<swizzle = 128>>
// CHECK: %[[TB:.*]] = fp8gemm.tile.load %[[B]][%[[COLUMN]], %[[K]]] {{.*}} -> <64x128xf8E5M2, shared<swizzle = 128>>
// CHECK: %[[NEXT:.*]] = fp8gemm.tile.scaled_mma %[[TA]] scale(%[[SA]] : {{.*}}, [1, 128]), %[[TB]], %[[ACCUMULATOR]]
// CHECK-SAME: at[%[[ROW]], %[[COLUMN]], %[[K]]]
// CHECK: scf.yield %[[NEXT]]
// CHECK: fp8gemm.tile.store %[[TOTAL]], %[[D]][%[[ROW]], %[[COLUMN]]]
func.func @loops(%a: !a, %sa: tensor<?x4xf32>, %b: !b, %init: !result) {
  %d = fp8gemm.matmul %a scale(%sa, block = [1, 128]), %b outs(%init)
       schedule(#fp8gemm.schedule<tile = [128, 64]>) : !a, tensor<?x4xf32>, !b -> !result
  return
}

// CTAs that lie above each other share B.
// CHECK-LABEL: @multicast
// CHECK: fp8gemm.tile.load %{{.*}}] {evict_first} : <?x512xf8E4M3FN>
// CHECK: fp8gemm.tile.load %{{.*}}] {multicast = 2 : i64} : <200x512xf8E5M2>
func.func @multicast(%a: !a, %b: !b, %init: !result) {
  %d = fp8gemm.matmul %a, %b outs(%init)
       schedule(#fp8gemm.schedule<tile = [64, 64], cluster = [2, 1], evict_first = [true, false]>)
     : !a, !b -> !result
  return
}

// CHECK-LABEL: @split_k
// CHECK: %[[PART:.*]] = scf.for
// CHECK: %[[TOTAL:.*]] = fp8gemm.tile.reduce_split_k %[[PART]] over 4
// CHECK: fp8gemm.tile.store %[[TOTAL]]
func.func @split_k(%a: !a, %b: !b, %init: !result) {
  %d = fp8gemm.matmul %a, %b outs(%init) schedule(#fp8gemm.schedule<tile = [64, 64], split_k = 4>)
     : !a, !b -> !result
  return
}
