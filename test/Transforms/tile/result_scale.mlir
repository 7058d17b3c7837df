// RUN: fp8-opt %s --fp8gemm-select-schedule --fp8gemm-swap-operands --fp8gemm-tile | FileCheck %s

!a = tensor<?x?xf8E4M3FN>

// The columns past N count as zero, so that they cannot raise a block's amax.
// CHECK-LABEL: @blocks
// CHECK: fp8gemm.kernel "matmul" {{.*}} outs(%arg1, %arg2 :
// CHECK: %[[ACCUMULATOR:.*]] = scf.for
// CHECK: %[[ZERO:.*]] = arith.constant dense<0.000000e+00>
// CHECK: arith.cmpi slt
// CHECK-NEXT: %[[X:.*]] = arith.select %{{.*}}, %[[ACCUMULATOR]], %[[ZERO]]
// CHECK-NEXT: %[[ABS:.*]] = math.absf %[[X]]
// CHECK-NEXT: %[[AMAX:.*]] = fp8gemm.tile.reduce max %[[ABS]] block [1, 32]
// CHECK-NEXT: %[[SCALE:.*]] = fp8gemm.tile.fit_scale %[[AMAX]] for f8E4M3FN : {{.*}} -> tensor<64x64xf32>
// CHECK-NEXT: fp8gemm.tile.store_blocks %[[SCALE]], {{.*}} block [1, 32]
// CHECK-NEXT: %[[Y:.*]] = fp8gemm.tile.narrow %[[X]], %[[AMAX]] :
// CHECK-NEXT: fp8gemm.tile.store %[[Y]]
func.func @blocks(%a: !a, %init: !a, %s: tensor<?x?xf32>) {
  %d:2 = fp8gemm.matmul %a, %a outs(%init scale(%s, block = [1, 32])) schedule(#fp8gemm.schedule<tile = [64, 64]>)
       : !a, !a -> !a, tensor<?x?xf32>
  return
}

// CHECK-LABEL: @swapped
// CHECK: fp8gemm.tile.reduce max %{{.*}} block [64, 1]
// CHECK-NEXT: fp8gemm.tile.fit_scale %{{.*}} for i8 : {{.*}} -> tensor<64x8xf8E8M0FNU>
// CHECK-NEXT: %[[SCALES:.*]] = fp8gemm.matrix.transpose
// CHECK-NEXT: fp8gemm.tile.store_blocks %{{.*}}, %[[SCALES]]{{.*}} block [64, 1]
// CHECK-NEXT: fp8gemm.tile.narrow {{.*}} power_of_two
func.func @swapped(%a: !a, %init: tensor<?x?xi8>, %s: tensor<?x?xf8E8M0FNU>) {
  %d:2 = fp8gemm.matmul %a, %a outs(%init scale(%s, block = [1, 64]))
         schedule(#fp8gemm.schedule<tile = [64, 8], swap = true>) : !a, !a -> tensor<?x?xi8>, tensor<?x?xf8E8M0FNU>
  return
}
