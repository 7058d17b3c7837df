// RUN: %{with-preamble} %s | fp8-opt --fp8gemm-lower-tiles | FileCheck %s --implicit-check-not=mma_async

#mixed = #fp8gemm.mma<wgmma, m = 64, k = 64, a = f8E4M3FN in shared, b = f8E5M2 in shared,
  accumulator = f32 in registers, sparse = true>
!bytes = !fp8gemm.matrix<?x?xi8>

// The values are half as wide, and the metadata follows them with 8 rows side by side.
// CHECK-LABEL: @load
// CHECK: %[[BASE:.*]] = fp8gemm.shared.base
// CHECK: %[[METADATA:.*]] = llvm.getelementptr %[[BASE]][4096]
// CHECK: %[[MAP:.*]] = fp8gemm.matrix.tensor_map %{{.*}} box[64, 64]
// CHECK: nvvm.cp.async.bulk.tensor.shared.cluster.global %[[BASE]], %[[MAP]], %{{.*}}, box[%c128_i32{{.*}}, %c64_i32
// CHECK: %[[MAP:.*]] = fp8gemm.matrix.tensor_map %{{.*}} box[8, 128]
// CHECK: nvvm.cp.async.bulk.tensor.shared.cluster.global %[[METADATA]], %[[MAP]], %{{.*}}, box[%c256_i32, %c8_i32
func.func @load(%t: tensor<?x?xi8>) {
  %result = fp8gemm.kernel "k" outs(%t : tensor<?x?xi8>) -> tensor<?x?xi8> {
  ^bb0(%out: !fp8gemm.matrix<?x?xi8>):
    %row = arith.constant 64 : i32
    %k = arith.constant 256 : i32
    %base = fp8gemm.shared.base
    %tile = fp8gemm.shared.view %base : !sparse_64x128
    fp8gemm.warp_specialize {
      fp8gemm.role <"math", warps = 4> {
      }
      fp8gemm.role <"operands", warps = 1, elected = true> {
        fp8gemm.async.load %out[%row, %k] sparse(%out : !bytes) into %tile signal %base by tma
          : <?x?xi8>, !sparse_64x128, !llvm.ptr<3>
      }
    }
  }
  return
}

// CHECK-LABEL: @mma
func.func @mma(%t: tensor<?x?xf32>) {
  %result = fp8gemm.kernel "k" outs(%t : tensor<?x?xf32>) -> tensor<?x?xf32> {
  ^bb0(%out: !matrix):
    %base = fp8gemm.shared.base

    // Two instructions cover 128 of K, each with a word of metadata that is loaded before the fence.
    // CHECK-COUNT-2: llvm.load {{.*}} : !llvm.ptr<3> -> i32
    // CHECK: nvvm.wgmma.fence.aligned
    // CHECK: wgmma.mma_async.sp.sync.aligned.m64n8k64.f32.e4m3.e5m2 {{.*}}, 0, 0, 1, 1;
    // CHECK: wgmma.mma_async.sp.sync.aligned.m64n8k64.f32.e4m3.e5m2 {{.*}}, 0, 1, 1, 1;
    %a = fp8gemm.shared.view %base : <64x128xf8E4M3FN, shared<swizzle = 64, sparse = true>>
    %b = fp8gemm.shared.view %base : <8x128xf8E5M2, shared<swizzle = 128>>
    %floats = fp8gemm.async.mma %a, %b using(#mixed) : !fp8gemm.tile<64x128xf8E4M3FN, shared<swizzle = 64, sparse = true>>, <8x128xf8E5M2, shared<swizzle = 128>> -> <tensor<64x8xf32, #fragment>>

    // The integer form takes no signs.
    // CHECK: wgmma.mma_async.sp.sync.aligned.m64n8k64.s32.s8.s8 {{.*}}${{[0-9]+}}, 0, 0;
    %x = fp8gemm.shared.view %base : <64x64xi8, shared<swizzle = 32, sparse = true>>
    %y = fp8gemm.shared.view %base : <8x64xi8, shared<swizzle = 64>>
    %integers = fp8gemm.async.mma %x, %y using(#wgmma_sparse) : !fp8gemm.tile<64x64xi8, shared<swizzle = 32, sparse = true>>, <8x64xi8, shared<swizzle = 64>> -> <tensor<64x8xi32, #fragment>>
  }
  return
}
