// RUN: fp8-opt %s %{to-barriers} | FileCheck %s --check-prefixes=CHECK,ALONE --implicit-check-not=fp8gemm.channel
// RUN: sed 's/cluster = .1, 1./cluster = [2, 1]/' %s | fp8-opt %{to-barriers} \
// RUN:   | FileCheck %s --check-prefixes=CHECK,SHARED

!operand = tensor<512x1024xf8E4M3FN>

// CHECK: %[[TILES:.*]] = fp8gemm.shared.alloc 49152 align 1024
// CHECK: fp8gemm.shared.alloc 24576 align 1024
// CHECK: fp8gemm.shared.alloc 1536 align 16

// A slot is full after one arrival from each producer, and from each lane that copies scales.
// CHECK: %[[FULL:.*]] = fp8gemm.shared.alloc 24 align 8
// CHECK-COUNT-3: nvvm.mbarrier.init %{{.*}}, %c34_i32

// It is empty after one from each math warp of each CTA that got the data.
// CHECK: %[[EMPTY:.*]] = fp8gemm.shared.alloc 24 align 8
// ALONE-COUNT-3: nvvm.mbarrier.init %{{.*}}, %c8_i32
// SHARED-COUNT-3: nvvm.mbarrier.init %{{.*}}, %c16_i32

// CHECK: fp8gemm.warp_specialize
// CHECK: %[[BARRIER:.*]] = llvm.getelementptr {{.*}}%[[FULL]][
// CHECK: nvvm.mbarrier.try_wait %[[BARRIER]]
// CHECK: %[[BARRIER:.*]] = llvm.getelementptr {{.*}}%[[EMPTY]][
// ALONE: nvvm.mbarrier.arrive %[[BARRIER]]
// SHARED: %[[REMOTE:.*]] = nvvm.mapa %[[BARRIER]]
// SHARED: nvvm.mbarrier.arrive %[[REMOTE]]

// CHECK: fp8gemm.role <"operands"
// CHECK: %[[BARRIER:.*]] = llvm.getelementptr {{.*}}%[[EMPTY]][
// CHECK: nvvm.mbarrier.try_wait %[[BARRIER]]
// CHECK: %[[ADDRESS:.*]] = llvm.getelementptr {{.*}}%[[TILES]][
// CHECK: %[[TILE:.*]] = fp8gemm.shared.view %[[ADDRESS]]
// CHECK: %[[BARRIER:.*]] = llvm.getelementptr {{.*}}%[[FULL]][
// CHECK: fp8gemm.async.load {{.*}} into %[[TILE]] signal %[[BARRIER]]
// CHECK: nvvm.mbarrier.arrive.expect_tx %[[BARRIER]], %c24576_i32

// A CTA must outlive the other's arrivals on its barriers.
// ALONE-NOT: scf.for
// SHARED: scf.for {{.*}} to %c3_i32
// SHARED: nvvm.mbarrier.try_wait

// CHECK: fp8gemm.role <"scales"
// CHECK: fp8gemm.async.load_scales {{.*}} signal %[[BARRIER:[0-9]+]]
// CHECK: nvvm.bar.warp.sync
// CHECK: nvvm.mbarrier.arrive %[[BARRIER]]
func.func @barriers(%a: !operand, %s: tensor<512x8xf32>, %init: tensor<512x512xf32>) {
  %d = fp8gemm.matmul %a scale(%s, block = [1, 128]), %a outs(%init)
       schedule(#fp8gemm.schedule<tile = [128, 64], stages = 3, cluster = [1, 1], unroll = 1, store_buffers = 0>)
     : !operand, tensor<512x8xf32>, !operand -> tensor<512x512xf32>
  return
}
