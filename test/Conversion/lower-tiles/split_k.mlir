// RUN: fp8-opt %s --fp8gemm-lower-tiles | FileCheck %s --implicit-check-not=arith.addf

!floats = tensor<?x?xf32>

// A CTA sums for two of the four warps, each of which gets 16 x 8 floats from the other CTA.
// CHECK: fp8gemm.shared.alloc 1024 align 16
// CHECK: scf.if
// CHECK: nvvm.mapa
// CHECK: st.async
// CHECK: nvvm.exit
// CHECK: nvvm.mbarrier.arrive.expect_tx %{{.*}}, %c512_i32
// CHECK: nvvm.mbarrier.try_wait
// CHECK-COUNT-4: arith.addf
func.func @split_sum(%t: !floats) {
  %result = fp8gemm.kernel "k" ins(%t : !floats) outs(%t : !floats) -> !floats {
  ^bb0(%in: !fp8gemm.matrix<?x?xf32>, %out: !fp8gemm.matrix<?x?xf32>):
    fp8gemm.warp_groups math(1) {
    ^bb0(%group: i32):
      %part = arith.constant dense<1.0> : vector<64x8xf32>
      %sum = fp8gemm.tile.reduce_split_k %part over 2 : (vector<64x8xf32>) -> vector<64x8xf32>
    } operands {
    ^bb0:
    } scales {
    ^bb0:
    }
  }
  return
}
