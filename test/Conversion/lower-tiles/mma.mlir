// RUN: fp8-opt %s --fp8gemm-lower-tiles | FileCheck %s --implicit-check-not='vector<64x' \
// RUN:   --implicit-check-not=nvvm.wgmma --implicit-check-not=llvm.intr.fma

!floats = tensor<?x?xf32>
!sum = vector<64x8xf32>

// Four instructions cover 64 x 8 x 128, and only the first discards the registers' contents.
// CHECK: nvvm.wgmma.fence.aligned
// CHECK: nvvm.wgmma.mma_async {{.*}} <m = 64, n = 8, k = 32>, D[<f32>, <zero>], A[<e4m3>, {{.*}}], B[<e5m2>,
// CHECK-COUNT-3: nvvm.wgmma.mma_async {{.*}} D[<f32>, <one>]
// CHECK: nvvm.wgmma.commit.group.sync.aligned

// The wait is tied to the values, so that no use of them moves above it.
// CHECK: llvm.inline_asm {{.*}}wgmma.wait_group.sync.aligned 1;{{.*}} : (f32, f32, f32, f32)

// A thread holds four elements, in two rows.
// CHECK-COUNT-2: llvm.load {{.*}} : !llvm.ptr<3> -> f32
// CHECK-COUNT-4: llvm.intr.fma
func.func @mma(%t: !floats) {
  %result = fp8gemm.kernel "k" ins(%t : !floats) outs(%t : !floats) -> !floats {
  ^bb0(%in: !fp8gemm.matrix<?x?xf32>, %out: !fp8gemm.matrix<?x?xf32>):
    %c0 = arith.constant 0 : i32
    %base = fp8gemm.shared.base
    %a = fp8gemm.shared.view %base : <64x128xf8E4M3FN>
    %b = fp8gemm.shared.view %base : <8x128xf8E5M2>
    %scales = fp8gemm.shared.view %base : <64xf32>
    %pending = fp8gemm.async.mma %a, %b : <64x128xf8E4M3FN>, <8x128xf8E5M2> -> <!sum>
    %partial = fp8gemm.async.await_mma %pending younger 1 : <!sum>
    %factor = fp8gemm.tile.broadcast %scales[%c0] over rows step 1 : <64xf32> -> !sum
    %zero = arith.constant dense<0.0> : !sum
    %sum = fp8gemm.tile.promote %zero, %partial scale(%factor) : !sum
  }
  return
}
