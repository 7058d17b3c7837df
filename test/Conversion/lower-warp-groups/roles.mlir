// RUN: fp8-opt %s --fp8gemm-lower-warp-groups --allow-unregistered-dialect \
// RUN:   | FileCheck %s --implicit-check-not=nvvm.setmaxregister --implicit-check-not=fp8gemm.warp_

#schedule = #fp8gemm.schedule<tile = [128, 64], swap = false, math_groups = 2, mma_n = 64, stages = 2,
  cluster = [2, 1], pivot = false, split_k = 1, raster = 4, unroll = 1, overlap = false, store_buffers = 0,
  ctas_per_sm = 1, prefetch = 0, keep_logits = false, evict_first = [false, false],
  hold_stores = false, evict_result = false>
!floats = tensor<?x?xf32>

// 128 threads of math, and two producer warps.
// CHECK-LABEL: @one_group
// CHECK: threads = 192
// CHECK: %[[WARP:.*]] = nvvm.shfl.sync
// CHECK: nvvm.fence.mbarrier.init
// CHECK-NEXT: nvvm.barrier0
// CHECK: arith.cmpi ult, %[[WARP]], %c4_i32
// CHECK: nvvm.griddepcontrol wait
// CHECK: %[[GROUP:.*]] = arith.divui %[[WARP]], %c4_i32
// CHECK: "test.math"(%[[GROUP]])
// CHECK: } else {
// CHECK-NOT: nvvm.griddepcontrol
// CHECK: arith.cmpi eq, %[[WARP]], %c4_i32
// CHECK: nvvm.elect.sync
// CHECK: "test.early"
// CHECK-NEXT: nvvm.griddepcontrol wait
// CHECK: "test.operands"
// CHECK: nvvm.griddepcontrol wait
// CHECK: arith.cmpi eq, %[[WARP]], %c5_i32
// CHECK: "test.scales"
func.func @one_group(%t: !floats) {
  %result = fp8gemm.kernel "k" ins(%t : !floats) outs(%t : !floats) -> !floats {
  ^bb0(%in: !fp8gemm.matrix<?x?xf32>, %out: !fp8gemm.matrix<?x?xf32>):
    fp8gemm.warp_groups math(1) {
    ^bb0(%group: i32):
      "test.math"(%group) : (i32) -> ()
    } operands {
      "test.operands"() : () -> ()
    } scales {
      "test.scales"() : () -> ()
    } early {
      "test.early"() : () -> ()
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
  %result = fp8gemm.kernel "k" ins(%t : !floats) outs(%t : !floats) -> !floats attributes {schedule = #schedule} {
  ^bb0(%in: !fp8gemm.matrix<?x?xf32>, %out: !fp8gemm.matrix<?x?xf32>):
    fp8gemm.warp_groups attributes {math_registers = 232, producer_registers = 40} math(2) {
    ^bb0(%group: i32):
    } operands {
    ^bb0:
    } scales {
    ^bb0:
    }
  }
  return
}
