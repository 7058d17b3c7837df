// RUN: fp8-opt %s %{to-tiles} | FileCheck %s
// RUN: fp8-opt %s %{to-barriers} --fp8gemm-lower-tiles | FileCheck %s --check-prefix=THREAD

#schedule = #fp8gemm.schedule<tile = [64, 32]>

// With few tiles, a thread merges all of a row's, so 300 rows take 3 CTAs.
// CHECK-LABEL: @few_tiles
// CHECK: %[[MAXIMUM:.*]] = fp8gemm.workspace() : tensor<1x300xf32>
// CHECK: %[[FACTOR:.*]] = fp8gemm.workspace() : tensor<1x300xf32>
// CHECK: %[[MERGED:.*]]:2 = fp8gemm.kernel "merge" {{.*}} outs(%[[MAXIMUM]], %[[FACTOR]] :
// CHECK-SAME: grid(%c3{{(_[0-9]+)?}})
// CHECK: fp8gemm.await_previous_kernel
// CHECK: %[[ALL:.*]]:2 = scf.for
// CHECK-COUNT-2: fp8gemm.tile.read
// Both sums are brought to the new maximum.
// CHECK: arith.maximumf
// CHECK-COUNT-2: math.exp2
// CHECK: %[[LARGEST:.*]] = fp8gemm.tile.reduce max %[[ALL]]#0 block [*, 1]
// CHECK: %[[SUM:.*]] = fp8gemm.tile.reduce sum
// CHECK: fp8gemm.tile.store_blocks %[[LARGEST]]
// CHECK: %[[INVERSE:.*]] = arith.divf %{{.*}}, %[[SUM]]
// CHECK: fp8gemm.tile.store_blocks %[[INVERSE]]
// CHECK: fp8gemm.kernel "matmul" ins(%arg0, %arg1, %[[MERGED]]#0, %[[MERGED]]#1 :

// THREAD: fp8gemm.kernel "merge"
// THREAD-NOT: nvvm.shfl
// THREAD: arith.cmpi ult, %{{.*}}, %c300_i32
// THREAD: scf.if
// THREAD: llvm.store
// THREAD-NOT: nvvm.shfl
// THREAD: fp8gemm.kernel "matmul"
func.func @few_tiles(%a: tensor<300x128xi8>, %b: tensor<96x128xi8>, %init: tensor<300x96xf32>) {
  %d = fp8gemm.matmul %a, %b outs(%init) softmax schedule(#schedule)
     : tensor<300x128xi8>, tensor<96x128xi8> -> tensor<300x96xf32>
  return
}

// Two lanes share 8 tiles, so each of 4 groups takes 5 CTAs.
// CHECK-LABEL: @groups
// CHECK: fp8gemm.kernel "merge" {{.*}} grid(%c20{{(_[0-9]+)?}})
// CHECK-COUNT-4: fp8gemm.matrix.group
// CHECK: scf.for {{.*}} step %c2_i32

// THREAD: fp8gemm.kernel "merge"
// THREAD-COUNT-2: nvvm.shfl.sync bfly
// THREAD-NOT: nvvm.shfl
// THREAD: fp8gemm.kernel "matmul"
func.func @groups(%a: tensor<4x300x128xi8>, %b: tensor<4x256x128xi8>, %init: tensor<4x300x256xf32>) {
  %d = fp8gemm.matmul %a, %b outs(%init) softmax schedule(#schedule)
     : tensor<4x300x128xi8>, tensor<4x256x128xi8> -> tensor<4x300x256xf32>
  return
}
