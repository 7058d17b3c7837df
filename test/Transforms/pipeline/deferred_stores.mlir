// RUN: fp8-opt %s --fp8gemm-select-schedule --fp8gemm-swap-operands --fp8gemm-tile --fp8gemm-place-scales \
// RUN:   --fp8gemm-specialize-warps --fp8gemm-split-fragments --fp8gemm-pipeline --fp8gemm-cse -o %t
// RUN: FileCheck %s --input-file=%t --implicit-check-not=flush_stores --implicit-check-not=async.store \
// RUN:   --implicit-check-not=await_stores
// RUN: fp8-opt %t --fp8gemm-lower-tile-loop --fp8gemm-lower-channels --fp8gemm-lower-tiles \
// RUN:   | FileCheck %s --check-prefix=LOWERED --implicit-check-not=fp8gemm.async

!short = tensor<512x1024xf8E4M3FN>
!long = tensor<512x8192xf8E4M3FN>
!result = tensor<512x512xbf16>

// Each step of a short loop asks for a store while its MMA runs.
// CHECK-LABEL: @short
//       CHECK: scf.for
//       CHECK: fp8gemm.async.mma
//       CHECK: fp8gemm.async.flush_stores at
//  CHECK-NEXT: fp8gemm.async.await_mma
//       CHECK: fp8gemm.async.mma
//       CHECK: fp8gemm.async.flush_stores at
//  CHECK-NEXT: fp8gemm.async.await_mma
//       CHECK: scf.yield
// So does the loop for an odd step.
//       CHECK: scf.for
//       CHECK: fp8gemm.async.flush_stores at

// The first store's buffer is needed again, so only the others are deferred.
//       CHECK: fp8gemm.async.flush_stores{{$}}
//  CHECK-NEXT: fp8gemm.async.await_stores younger 0
//  CHECK-NEXT: fp8gemm.async.store %{{.*}} via %[[FIRST:[^ ]*]] {evict_first}
//       CHECK: fp8gemm.async.store defer
//       CHECK: fp8gemm.async.await_stores younger 0
//  CHECK-NEXT: fp8gemm.async.store defer {{.*}} via %[[FIRST]]
//       CHECK: fp8gemm.async.flush_stores{{$}}
//  CHECK-NEXT: fp8gemm.async.await_stores younger 0

// LOWERED-LABEL: @short
//       LOWERED: nvvm.wgmma.commit.group
//   LOWERED-NOT: llvm.store {{.*}} !llvm.ptr<1>
//       LOWERED: nvvm.cp.async.bulk.tensor.global.shared.cta {{.*}} l2_cache_hint
//   LOWERED-NOT: llvm.store {{.*}} !llvm.ptr<1>
//       LOWERED: scf.yield
func.func @short(%a: !short, %b: !short, %init: !result) -> !result {
  %d = fp8gemm.matmul %a, %b outs(%init)
       schedule(#fp8gemm.schedule<tile = [128, 192], unroll = 2, overlap = false, store_buffers = 2,
                                  hold_stores = true, evict_result = true>)
     : !short, !short -> !result
  return %d : !result
}

// A long loop asks once in its two steps. A narrower store leaves at once.
// CHECK-LABEL: @long
//       CHECK: fp8gemm.async.flush_stores at
//       CHECK: scf.yield
//       CHECK: scf.for
//       CHECK: fp8gemm.async.flush_stores at
//       CHECK: fp8gemm.async.flush_stores{{$}}
//  CHECK-NEXT: fp8gemm.async.await_stores younger 0
//  CHECK-NEXT: fp8gemm.async.store defer {{.*}} vector<64x64xbf16>
//       CHECK: fp8gemm.async.store %{{.*}} vector<64x32xbf16>
//       CHECK: fp8gemm.async.flush_stores{{$}}
//  CHECK-NEXT: fp8gemm.async.await_stores younger 0
func.func @long(%a: !long, %b: !long, %init: !result) -> !result {
  %d = fp8gemm.matmul %a, %b outs(%init)
       schedule(#fp8gemm.schedule<tile = [128, 96], unroll = 2, store_buffers = 2, hold_stores = true>)
     : !long, !long -> !result
  return %d : !result
}
