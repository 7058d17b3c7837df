// RUN: %{with-preamble} %s | fp8-opt --fp8gemm-lower-warp-channels --allow-unregistered-dialect \
// RUN:   | FileCheck %s --implicit-check-not=warp_channel --implicit-check-not=nvvm.fence.proxy \
// RUN:       --implicit-check-not=llvm.alloca

// Each of 3 x 2 slots has a barrier, which waits for one arrival and for the bytes.
// CHECK: %[[BARRIERS:.*]] = fp8gemm.shared.alloc 48 align 8
// CHECK: nvvm.mbarrier.init %{{.*}}, %c1_i32
// CHECK: %[[MEMORY:.*]] = fp8gemm.shared.alloc 1536 align 16

// The loop carries the stage and the phase.
// CHECK: scf.for {{.*}} iter_args(%{{.*}} = %{{.*}}, %{{.*}} = %{{.*}}) -> (i32, i32)
// CHECK: %[[BARRIER:.*]] = llvm.getelementptr {{.*}}%[[BARRIERS]][
// CHECK: %[[BUFFER:.*]] = llvm.getelementptr {{.*}}%[[MEMORY]][
// CHECK: "test.send"(%[[BUFFER]], %[[BARRIER]])
// CHECK: nvvm.elect.sync
// CHECK: nvvm.mbarrier.arrive.expect_tx %{{.*}}, %c192_i32
// CHECK: nvvm.mbarrier.try_wait
// CHECK: scf.yield %{{.*}}, %{{.*}} : i32, i32
func.func @exchange(%t: !floats) {
  %result = fp8gemm.kernel "k" outs(%t : !floats) -> !floats {
  ^bb0(%out: !matrix):
    %warp = fp8gemm.warp_id
    %c1 = arith.constant 1 : i32
    %c8 = arith.constant 8 : i32
    %channels = fp8gemm.warp_channel.create 3 stages 2 bytes 256
    scf.for %i = %c1 to %c8 step %c1 : i32 {
      %buffer, %barrier = fp8gemm.warp_channel.slot %channels[%warp]
      "test.send"(%buffer, %barrier) : (!llvm.ptr<3>, !llvm.ptr<3>) -> ()
      fp8gemm.warp_channel.expect %channels[%warp] bytes 192
      fp8gemm.warp_channel.wait %channels[%warp]
    }
  }
  return
}
