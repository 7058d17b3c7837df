// RUN: fp8-opt %s %{to-barriers} --fp8gemm-lower-tiles | FileCheck %s --implicit-check-not=#fragment \
// RUN:   --implicit-check-not=nvvm.wgmma --implicit-check-not=llvm.intr.fma

!a = tensor<64x256xf8E4M3FN>
!b = tensor<8x256xf8E5M2>

// Four instructions cover 64 x 8 x 128, and only the first discards the registers' contents.
// CHECK: nvvm.wgmma.fence.aligned
// CHECK: nvvm.wgmma.mma_async {{.*}} <m = 64, n = 8, k = 32>, D[<f32>, <zero>], A[<e4m3>, {{.*}}], B[<e5m2>,
// CHECK-COUNT-3: nvvm.wgmma.mma_async {{.*}} D[<f32>, <one>]
// CHECK: nvvm.wgmma.commit.group.sync.aligned

// A thread holds four elements, in two rows.
// CHECK-COUNT-2: llvm.load {{.*}} : !llvm.ptr<3> -> f32

// The wait for that step, behind the next one, is tied to the values, so that no use of them moves above it.
// CHECK: nvvm.wgmma.fence.aligned
// CHECK-COUNT-4: nvvm.wgmma.mma_async
// CHECK: nvvm.wgmma.commit.group.sync.aligned
// CHECK: llvm.inline_asm {{.*}}wgmma.wait_group.sync.aligned 1;{{.*}} : (f32, f32, f32, f32)
// CHECK-COUNT-4: llvm.intr.fma
// CHECK: wgmma.wait_group.sync.aligned 0;
// CHECK-COUNT-4: llvm.intr.fma

// The loop for an odd step.
// CHECK: nvvm.wgmma.fence.aligned
// CHECK-COUNT-4: nvvm.wgmma.mma_async
// CHECK: nvvm.wgmma.commit.group.sync.aligned
// CHECK-COUNT-4: llvm.intr.fma
func.func @mma(%a: !a, %s: tensor<64x2xf32>, %b: !b, %init: tensor<64x8xf32>) {
  %d = fp8gemm.matmul %a scale(%s, block = [1, 128]), %b outs(%init)
       schedule(#fp8gemm.schedule<tile = [64, 8], unroll = 2, overlap = true>)
     : !a, tensor<64x2xf32>, !b -> tensor<64x8xf32>
  return
}
