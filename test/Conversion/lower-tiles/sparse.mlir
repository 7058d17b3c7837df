// RUN: fp8-opt %s --fp8gemm-lower-tiles | FileCheck %s --implicit-check-not=mma_async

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
    %tile = fp8gemm.shared.view %base : <64x128xi8, sparse>
    fp8gemm.warp_groups math(1) {
    ^bb0(%group: i32):
    } operands {
      fp8gemm.async.load %out[%row, %k] sparse(%out : !bytes) into %tile signal %base
        : <?x?xi8>, <64x128xi8, sparse>, !llvm.ptr<3>
    } scales {
    ^bb0:
    }
  }
  return
}

// CHECK-LABEL: @mma
func.func @mma(%t: tensor<?x?xf32>) {
  %result = fp8gemm.kernel "k" outs(%t : tensor<?x?xf32>) -> tensor<?x?xf32> {
  ^bb0(%out: !fp8gemm.matrix<?x?xf32>):
    %base = fp8gemm.shared.base

    // Two instructions cover 128 of K, each with a word of metadata that is loaded before the fence.
    // CHECK-COUNT-2: llvm.load {{.*}} : !llvm.ptr<3> -> i32
    // CHECK: nvvm.wgmma.fence.aligned
    // CHECK: wgmma.mma_async.sp.sync.aligned.m64n8k64.f32.e4m3.e5m2 {{.*}}, 0, 0, 1, 1;
    // CHECK: wgmma.mma_async.sp.sync.aligned.m64n8k64.f32.e4m3.e5m2 {{.*}}, 0, 1, 1, 1;
    %a = fp8gemm.shared.view %base : <64x128xf8E4M3FN, sparse>
    %b = fp8gemm.shared.view %base : <8x128xf8E5M2>
    %floats = fp8gemm.async.mma %a, %b : <64x128xf8E4M3FN, sparse>, <8x128xf8E5M2> -> <vector<64x8xf32>>

    // The integer form takes no signs.
    // CHECK: wgmma.mma_async.sp.sync.aligned.m64n8k64.s32.s8.s8 {{.*}}${{[0-9]+}}, 0, 0;
    %x = fp8gemm.shared.view %base : <64x64xi8, sparse>
    %y = fp8gemm.shared.view %base : <8x64xi8>
    %integers = fp8gemm.async.mma %x, %y : <64x64xi8, sparse>, <8x64xi8> -> <vector<64x8xi32>>
  }
  return
}
