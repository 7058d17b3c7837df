// RUN: %{with-preamble} %s | fp8-opt --fp8gemm-lower-tiles | FileCheck %s --check-prefix=CHANNEL
// RUN: %{with-preamble} %s | fp8-opt --fp8gemm-lower-tiles --fp8gemm-lower-warp-channels \
// RUN:   | FileCheck %s --implicit-check-not=arith.addf

// A CTA sums for two of the four warps, each of which gets 16 x 8 floats from the other CTA.
// CHECK: fp8gemm.shared.alloc 1024 align 16
// CHECK: scf.if
// CHECK: nvvm.mapa
// CHECK: st.async
// CHECK: nvvm.exit
// CHECK: nvvm.mbarrier.arrive.expect_tx %{{.*}}, %c512_i32
// CHECK: nvvm.mbarrier.try_wait
// CHECK-COUNT-4: arith.addf

// CHANNEL: %[[PARTS:.*]] = fp8gemm.warp_channel.create 2 stages 1 bytes 512
// CHANNEL: fp8gemm.warp_channel.slot %[[PARTS]]
// CHANNEL: st.async
// CHANNEL: fp8gemm.warp_channel.expect %[[PARTS]][%{{.*}}] bytes 512
// CHANNEL-NEXT: fp8gemm.warp_channel.wait %[[PARTS]]
func.func @split_k(%t: !floats) {
  %result = fp8gemm.kernel "k" ins(%t : !floats) outs(%t : !floats) -> !floats {
  ^bb0(%in: !matrix, %out: !matrix):
    fp8gemm.warp_specialize {
      fp8gemm.role <"math", warps = 4> {
        %part = arith.constant dense<1.0> : tensor<64x8xf32, #fragment>
        %accumulator = fp8gemm.tile.reduce_split_k %part over 2 : (tensor<64x8xf32, #fragment>) -> tensor<64x8xf32, #fragment>
      }
    }
  }
  return
}
