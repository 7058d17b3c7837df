// RUN: fp8-opt %s %{to-async} --fp8gemm-cse -o %t
// RUN: FileCheck %s --input-file=%t --implicit-check-not=load_inputs --implicit-check-not=async.read \
// RUN:   --implicit-check-not=tile.read --implicit-check-not=flush_stores --implicit-check-not=tile.prefetch
// RUN: fp8-opt %t --fp8gemm-lower-tile-loop --fp8gemm-lower-channels --fp8gemm-lower-tiles \
// RUN:   | FileCheck %s --check-prefix=LOWERED --implicit-check-not=fp8gemm.async

!operand = tensor<512x1024xf8E4M3FN>
!result = tensor<512x512xbf16>

// Each piece arrives during the loop, in the buffer that its result will take. So no store is deferred.
// CHECK-LABEL: @ahead
//       CHECK: %[[QUEUE:.*]] = fp8gemm.async.queue
//       CHECK: scf.for
//       CHECK: fp8gemm.async.load_inputs %[[QUEUE]] at
//  CHECK-NEXT: fp8gemm.async.await_mma
//       CHECK: scf.yield
//       CHECK: fp8gemm.async.await_stores younger 0
//  CHECK-NEXT: fp8gemm.async.load_inputs %[[QUEUE]]{{$}}
//  CHECK-NEXT: fp8gemm.async.read {{.*}} via %[[FIRST:[^ ]*]] :
//       CHECK: fp8gemm.async.store {{.*}} via %[[FIRST]] :
//       CHECK: fp8gemm.async.read {{.*}} via %[[SECOND:[^ ]*]] :
//       CHECK: fp8gemm.async.store {{.*}} via %[[SECOND]] :

// The loop has only TMA's instructions.
// LOWERED-LABEL: @ahead
//       LOWERED: nvvm.wgmma.commit.group
//   LOWERED-NOT: llvm.load {{.*}} !llvm.ptr<1>
//       LOWERED: nvvm.cp.async.bulk.wait_group 0 {read}
//   LOWERED-NOT: llvm.load {{.*}} !llvm.ptr<1>
// LOWERED-COUNT-2: nvvm.cp.async.bulk.tensor.shared.cluster.global
//       LOWERED: scf.yield
//       LOWERED: nvvm.ldmatrix
func.func @ahead(%a: !operand, %b: !operand, %init: !result) -> !result {
  %d = fp8gemm.matmul %a, %b outs(%init) accumulate
       schedule(#fp8gemm.schedule<tile = [128, 128], unroll = 1, store_buffers = 2, hold_stores = true>)
     : !operand, !operand -> !result
  return %d : !result
}

// With one buffer, the second piece waits for the first one's store. L2 is asked for it earlier.
// CHECK-LABEL: @two_batches
//       CHECK: %[[QUEUE:.*]] = fp8gemm.async.queue
//       CHECK: fp8gemm.async.load_inputs %[[QUEUE]] at
//       CHECK: fp8gemm.async.load_inputs %[[QUEUE]]{{$}}
//  CHECK-NEXT: fp8gemm.async.read
//       CHECK: fp8gemm.async.store %
//       CHECK: fp8gemm.async.await_stores younger 0
//  CHECK-NEXT: fp8gemm.async.load_inputs %[[QUEUE]]{{$}}
//  CHECK-NEXT: fp8gemm.async.read
//       CHECK: fp8gemm.async.store %
//       CHECK: fp8gemm.tile.prefetch
func.func @two_batches(%a: !operand, %b: !operand, %init: !result) -> !result {
  %d = fp8gemm.matmul %a, %b outs(%init) accumulate
       schedule(#fp8gemm.schedule<tile = [128, 128], unroll = 1, store_buffers = 1>)
     : !operand, !operand -> !result
  return %d : !result
}

// A warp that gives its accumulators to another CTA must leave no copy behind.
// CHECK-LABEL: @split
//       CHECK: %[[QUEUE:.*]] = fp8gemm.async.queue
//       CHECK: fp8gemm.tile.reduce_split_k
//       CHECK: fp8gemm.async.load_inputs %[[QUEUE]]{{$}}
//  CHECK-NEXT: fp8gemm.async.read
//       CHECK: fp8gemm.tile.prefetch
func.func @split(%a: !operand, %b: !operand, %init: !result) -> !result {
  %d = fp8gemm.matmul %a, %b outs(%init) accumulate schedule(#fp8gemm.schedule<tile = [64, 64], split_k = 2>)
     : !operand, !operand -> !result
  return %d : !result
}

// CHECK-LABEL: @small
//       CHECK: fp8gemm.tile.read
//       CHECK: scf.for
//       CHECK: fp8gemm.async.mma
func.func @small(%a: !operand, %b: !operand, %init: !result) -> !result {
  %d = fp8gemm.matmul %a, %b outs(%init) accumulate schedule(#fp8gemm.schedule<tile = [64, 32]>)
     : !operand, !operand -> !result
  return %d : !result
}
