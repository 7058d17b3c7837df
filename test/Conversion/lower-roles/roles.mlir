// RUN: %{with-preamble} %s | fp8-opt --fp8gemm-lower-roles --allow-unregistered-dialect \
// RUN:   | FileCheck %s --implicit-check-not=nvvm.setmaxregister --implicit-check-not=fp8gemm.warp_

#schedule = #fp8gemm.schedule<tile = [128, 64], tile_k = 128, swap = false, math_groups = 2, mma_n = 64, stages = 2,
  cluster = [2, 1], pivot = false, split_k = 1, raster = 4, unroll = 1, overlap = false, store_buffers = 0,
  ctas_per_sm = 1, prefetch = 0, keep_logits = false, evict_first = [false, false],
  hold_stores = false, evict_result = false>

// 128 threads of math, and two producer warps.
// CHECK-LABEL: @one_group
// CHECK: threads = 192
// CHECK: %[[WARP:.*]] = nvvm.shfl.sync
// CHECK: nvvm.fence.mbarrier.init
// CHECK-NEXT: nvvm.barrier0
// CHECK: arith.cmpi ult, %[[WARP]], %c4_i32
// CHECK: "test.math"(%[[WARP]])
// CHECK: } else {
// CHECK: arith.cmpi eq, %[[WARP]], %c4_i32
// CHECK: nvvm.elect.sync
// CHECK: "test.operands"
// CHECK: %[[AGAIN:.*]] = nvvm.shfl.sync idx %{{.*}}, %[[WARP]],
// CHECK: arith.cmpi eq, %[[AGAIN]], %c5_i32
// CHECK-NOT: nvvm.elect.sync
// CHECK: "test.scales"
func.func @one_group(%t: !floats) {
  %result = fp8gemm.kernel "k" outs(%t : !floats) -> !floats {
  ^bb0(%out: !matrix):
    fp8gemm.warp_specialize {
      fp8gemm.role <"math", warps = 4> {
        %warp = fp8gemm.warp_id
        "test.math"(%warp) : (i32) -> ()
      }
      fp8gemm.role <"operands", warps = 1, elected = true> { "test.operands"() : () -> () }
      fp8gemm.role <"scales", warps = 1> { "test.scales"() : () -> () }
    }
  }
  return
}

// Only a whole group can give up registers, so the producers get 128 threads.
// The barriers are published to the whole cluster.
// CHECK-LABEL: @handover
// CHECK: threads = 384
// CHECK: nvvm.cluster.arrive.relaxed
// CHECK-NEXT: nvvm.cluster.wait
// CHECK: arith.cmpi ult, %{{.*}}, %c8_i32
// CHECK: nvvm.setmaxregister increase 232
// CHECK: } else {
// CHECK-NEXT: nvvm.setmaxregister decrease 40
func.func @handover(%t: !floats) {
  %result = fp8gemm.kernel "k" outs(%t : !floats) -> !floats attributes {schedule = #schedule} {
  ^bb0(%out: !matrix):
    fp8gemm.warp_specialize {
      fp8gemm.role <"math", warps = 8, registers = 232> {}
      fp8gemm.role <"operands", warps = 1, registers = 40, elected = true> {}
      fp8gemm.role <"scales", warps = 1, registers = 40> {}
    }
  }
  return
}

// Neither the names nor the order matter. Of 16 warps the last two are idle, and each starts with 128 registers.
// CHECK-LABEL: @unusual
// CHECK: threads = 512
// CHECK: %[[WARP:.*]] = nvvm.shfl.sync
// CHECK: arith.cmpi ult, %[[WARP]], %c4_i32
// CHECK: nvvm.setmaxregister decrease 56
// CHECK: arith.cmpi ult, %[[WARP]], %c3_i32
// CHECK: "test.gather"
// CHECK: arith.cmpi eq, %[[WARP]], %c3_i32
// CHECK: nvvm.elect.sync
// CHECK: "test.signal"
// CHECK: arith.cmpi ult, %[[WARP]], %c8_i32
// CHECK: nvvm.setmaxregister increase 240
// CHECK-NEXT: "test.multiply"
// A role that keeps its even share sets nothing.
// CHECK: arith.cmpi ult, %[[WARP]], %c12_i32
// CHECK: "test.decode"
// CHECK: nvvm.setmaxregister decrease 88
// CHECK: %[[IN_ROLE:.*]] = arith.subi %[[WARP]], %c12_i32
// CHECK: arith.cmpi ult, %[[IN_ROLE]], %c2_i32
// CHECK: "test.scatter"
func.func @unusual(%t: !floats) {
  %result = fp8gemm.kernel "k" outs(%t : !floats) -> !floats {
  ^bb0(%out: !matrix):
    fp8gemm.warp_specialize {
      fp8gemm.role <"gather", warps = 3, registers = 56> { "test.gather"() : () -> () }
      fp8gemm.role <"signal", warps = 1, registers = 56, elected = true> { "test.signal"() : () -> () }
      fp8gemm.role <"multiply", warps = 4, registers = 240> { "test.multiply"() : () -> () }
      fp8gemm.role <"decode", warps = 4, registers = 128> { "test.decode"() : () -> () }
      fp8gemm.role <"scatter", warps = 2, registers = 88> { "test.scatter"() : () -> () }
    }
  }
  return
}
