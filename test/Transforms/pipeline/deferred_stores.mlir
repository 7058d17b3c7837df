// RUN: fp8-opt %s %{to-async} --fp8gemm-cse -o %t
// RUN: FileCheck %s --input-file=%t --implicit-check-not=flush_stores --implicit-check-not=async.store \
// RUN:   --implicit-check-not=await_stores
// RUN: fp8-opt %t --fp8gemm-lower-tile-loop --fp8gemm-lower-channels --fp8gemm-lower-tiles \
// RUN:   | FileCheck %s --check-prefix=LOWERED --implicit-check-not=fp8gemm.async

!short = tensor<512x1024xf8E4M3FN>
!long = tensor<512x8192xf8E4M3FN>
!result = tensor<512x512xbf16>

// Each step of a short loop asks for a store while its MMA runs.
// CHECK-LABEL: @short
//       CHECK: %[[QUEUE:.*]] = fp8gemm.async.queue
//       CHECK: scf.for
//       CHECK: fp8gemm.async.mma
//       CHECK: fp8gemm.async.flush_stores %[[QUEUE]] at
//  CHECK-NEXT: fp8gemm.async.await_mma
//       CHECK: fp8gemm.async.mma
//       CHECK: fp8gemm.async.flush_stores %[[QUEUE]] at
//  CHECK-NEXT: fp8gemm.async.await_mma
//       CHECK: scf.yield
// So does the loop for an odd step.
//       CHECK: scf.for
//       CHECK: fp8gemm.async.flush_stores %[[QUEUE]] at

// The first store's buffer is needed again, so only the others are deferred.
//       CHECK: fp8gemm.async.flush_stores %[[QUEUE]]{{$}}
//  CHECK-NEXT: fp8gemm.async.await_stores younger 0
//  CHECK-NEXT: fp8gemm.async.store %{{.*}} via %[[FIRST:[^ ]*]] {evict_first}
//       CHECK: fp8gemm.async.store {{.*}} defer %[[QUEUE]]
//       CHECK: fp8gemm.async.await_stores younger 0
//  CHECK-NEXT: fp8gemm.async.store {{.*}} via %[[FIRST]] defer %[[QUEUE]]
//       CHECK: fp8gemm.async.flush_stores %[[QUEUE]]{{$}}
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
//       CHECK: %[[QUEUE:.*]] = fp8gemm.async.queue
//       CHECK: fp8gemm.async.flush_stores %[[QUEUE]] at
//       CHECK: scf.yield
//       CHECK: scf.for
//       CHECK: fp8gemm.async.flush_stores %[[QUEUE]] at
//       CHECK: fp8gemm.async.flush_stores %[[QUEUE]]{{$}}
//  CHECK-NEXT: fp8gemm.async.await_stores younger 0
//  CHECK-NEXT: fp8gemm.async.store {{.*}} defer %[[QUEUE]] : tensor<64x64xbf16, #fragment>
//       CHECK: fp8gemm.async.store {{.*}} via %{{[0-9]+}} : tensor<64x32xbf16, #fragment>
//       CHECK: fp8gemm.async.flush_stores %[[QUEUE]]{{$}}
//  CHECK-NEXT: fp8gemm.async.await_stores younger 0
func.func @long(%a: !long, %b: !long, %init: !result) -> !result {
  %d = fp8gemm.matmul %a, %b outs(%init)
       schedule(#fp8gemm.schedule<tile = [128, 96], unroll = 2, store_buffers = 2, hold_stores = true>)
     : !long, !long -> !result
  return %d : !result
}
