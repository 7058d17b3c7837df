// RUN: %{with-preamble} %s | fp8-opt --fp8gemm-lower-tiles | FileCheck %s --implicit-check-not=nvvm.wgmma.mma_async

// CHECK: nvvm.wgmma.mma_async {{.*}} <m = 64, n = 8, k = 32>, D[<s32>, <zero>], A[<s8>, {{.*}}], B[<s8>,
// CHECK: nvvm.wgmma.mma_async {{.*}} D[<s32>, <one>]
// CHECK: wgmma.wait_group{{.*}} : (i32, i32, i32, i32)

// An i32 result is accumulated exactly.
// CHECK: %[[OLD:.*]] = llvm.load {{.*}} : !llvm.ptr<1> -> i32
// CHECK-NEXT: %[[NEW:.*]] = arith.addi %{{.*}}, %[[OLD]]
// CHECK-NEXT: llvm.store %[[NEW]]
func.func @int8(%t: tensor<?x?xi32>) {
  %result = fp8gemm.kernel "k" outs(%t : tensor<?x?xi32>) -> tensor<?x?xi32> {
  ^bb0(%out: !fp8gemm.matrix<?x?xi32>):
    %c0 = arith.constant 0 : i32
    %base = fp8gemm.shared.base
    %a = fp8gemm.shared.view %base : <64x64xi8, shared<swizzle = 64>>
    %b = fp8gemm.shared.view %base : <8x64xi8, shared<swizzle = 64>>
    %pending = fp8gemm.async.mma %a, %b using(#wgmma_i8) : !fp8gemm.tile<64x64xi8, shared<swizzle = 64>>, <8x64xi8, shared<swizzle = 64>> -> <tensor<64x8xi32, #fragment>>
    %accumulator = fp8gemm.async.await_mma %pending younger 0 : <tensor<64x8xi32, #fragment>>
    fp8gemm.tile.store add %accumulator, %out[%c0, %c0] : tensor<64x8xi32, #fragment>, <?x?xi32>
  }
  return
}
