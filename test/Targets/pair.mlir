// The descriptors of a pair's block-scaled MMA, which ptxas cannot check.

// RUN: fp8-opt %s --target=sm_103a --emit=ptx -o - | FileCheck %s

// CHECK: tcgen05.alloc.cta_group::2
// CHECK: tcgen05.relinquish_alloc_permit.cta_group::2
// CHECK-DAG: tcgen05.ld.sync.aligned.16x256b
// CHECK-DAG: fence.proxy.async.shared::cta
// CHECK-DAG: tcgen05.cp.cta_group::2.32x128b.warpx4
// 0x10b00000 is M = 256, E8M0 scales, N = 192 and e4m3. 0x70b00030 takes the last byte of both words.
// CHECK-DAG: 279969792;
// CHECK-DAG: 1890582576;
// CHECK-DAG: tcgen05.mma.cta_group::2.kind::mxf8f6f4.block_scale.block32
// CHECK-DAG: tcgen05.commit.cta_group::2.{{.*}}multicast::cluster
// CHECK-DAG: tcgen05.dealloc.cta_group::2

!data = tensor<1024x1024xf8E4M3FN>
!words = tensor<1024x8xi32>
!result = tensor<1024x1024xbf16>

func.func @pair(%a: !data, %sa: !words, %b: !data, %sb: !words, %init: !result) -> !result {
  %d = fp8gemm.matmul %a scale(%sa, block = [1, 32], packed), %b scale(%sb, block = [1, 32], packed)
       outs(%init) schedule(#fp8gemm.schedule<tile = [128, 192], cluster = [2, 1]>)
     : !data, !words, !data, !words -> !result
  return %d : !result
}
