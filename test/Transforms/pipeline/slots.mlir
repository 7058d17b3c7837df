// RUN: fp8-opt %s %{to-async} | FileCheck %s

!operand = tensor<?x1024xf8E4M3FN>
!scales = tensor<?x1xf32>

//      CHECK: %[[ONCE:[^,]*]], %{{.*}} = fp8gemm.channel.wait

// An MMA adds to an accumulator that is still in flight, and the first slot is free as soon as its own MMA has ended.
//      CHECK: %[[SLOT:[^,]*]], %{{.*}} = fp8gemm.channel.wait
//      CHECK: %[[FIRST:.*]] = fp8gemm.async.mma
//      CHECK: fp8gemm.async.mma {{.*}} after %[[FIRST]]
// CHECK-NEXT: fp8gemm.async.await_mma %[[FIRST]] younger 1
// CHECK-NEXT: fp8gemm.channel.release %[[SLOT]]

// The tile's own scales are kept until a store has needed their values.
//  CHECK-NOT: fp8gemm.channel.release %[[ONCE]]{{$}}
//      CHECK: fp8gemm.async.store
// CHECK-NEXT: fp8gemm.channel.release %[[ONCE]]{{$}}
func.func @f(%a: !operand, %s: !scales, %init: tensor<?x?xbf16>) {
  %d = fp8gemm.matmul %a scale(%s, block = [1, *]), %a outs(%init) fast_accumulation
       schedule(#fp8gemm.schedule<tile = [64, 64], overlap = true, unroll = 2, hold_stores = false>)
     : !operand, !scales, !operand -> tensor<?x?xbf16>
  return
}
