// RUN: fp8-opt %s --fp8gemm-lower-softmax \
// RUN:   | FileCheck %s --implicit-check-not=merge_softmax --implicit-check-not=nvvm.shfl

// With few tiles, a thread merges all of a row's, so 300 rows take 3 CTAs.
// CHECK-LABEL: @few_tiles
// CHECK: %[[MAXIMUM:.*]] = fp8gemm.workspace() : tensor<1x300xf32>
// CHECK: %[[FACTOR:.*]] = fp8gemm.workspace() : tensor<1x300xf32>
// CHECK: %[[MERGED:.*]]:2 = fp8gemm.kernel "merge" ins(%arg0, %arg1 : {{.*}}) outs(%[[MAXIMUM]], %[[FACTOR]] :
// CHECK-SAME: grid(%c3{{(_[0-9]+)?}})
// CHECK: nvvm.griddepcontrol wait
// CHECK: %[[ALL:.*]]:2 = scf.for
// CHECK-COUNT-2: llvm.load
// Both sums are brought to the new maximum.
// CHECK: arith.maximumf
// CHECK-COUNT-2: math.exp2
// CHECK: %[[INVERSE:.*]] = arith.divf %{{.*}}, %[[ALL]]#1
// CHECK: arith.cmpi ult, %{{.*}}, %c300_i32
// CHECK: scf.if
// CHECK: llvm.store %[[ALL]]#0
// CHECK: llvm.store %[[INVERSE]]
// CHECK: return %[[MERGED]]#0, %[[MERGED]]#1
func.func @few_tiles(%maxima: tensor<3x300xf32>, %sums: tensor<3x300xf32>) -> (tensor<1x300xf32>, tensor<1x300xf32>) {
  %maximum, %factor = fp8gemm.merge_softmax %maxima, %sums : tensor<3x300xf32> -> tensor<1x300xf32>
  return %maximum, %factor : tensor<1x300xf32>, tensor<1x300xf32>
}

// Two lanes share 8 tiles, so each of 4 groups takes 5 CTAs.
// CHECK-LABEL: @groups
// CHECK: fp8gemm.kernel "merge" {{.*}} grid(%c20{{(_[0-9]+)?}})
// CHECK-COUNT-4: fp8gemm.matrix.group
// CHECK: scf.for {{.*}} step %c2_i32
// CHECK-COUNT-2: nvvm.shfl.sync bfly
func.func @groups(%t: tensor<4x8x300xf32>) {
  %maximum, %factor = fp8gemm.merge_softmax %t, %t : tensor<4x8x300xf32> -> tensor<4x1x300xf32>
  return
}
