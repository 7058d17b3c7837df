// RUN: fp8-opt %s --fp8gemm-offload-mmas --verify-diagnostics

!floats = tensor<?x?xf32>
!matrix = !fp8gemm.matrix<?x?xf32>
!a = !fp8gemm.tile<128x128xf8E4M3FN>
!b = !fp8gemm.tile<192x128xf8E4M3FN>
!operands = !fp8gemm.channel<!a, !b>
!sum = vector<128x192xf32>

func.func @from_one(%t: !floats) {
  %result = fp8gemm.kernel "k" outs(%t : !floats) -> !floats attributes {mma = 2 : i32} {
  ^bb0(%out: !matrix):
    %c128 = arith.constant 128 : i32
    %channel = fp8gemm.channel.create stages 1 : !operands
    fp8gemm.warp_groups math(2) {
    ^bb0(%group: i32):
      fp8gemm.for_each_tile in [%c128, %c128, %c128] {
      ^bb0(%row: i32, %column: i32, %begin: i32, %end: i32):
        %one = arith.constant dense<1.0> : !sum
        // expected-error @below {{that all sum the whole loop from zero, or that all start afresh}}
        %total = scf.for %k = %begin to %end step %c128 iter_args(%sum = %one) -> !sum : i32 {
          %slot, %tiles:2 = fp8gemm.channel.wait %channel : !operands
          %next = fp8gemm.tile.mma %tiles#0, %tiles#1, %sum : !a, !b -> !sum
          fp8gemm.channel.release %slot
          scf.yield %next : !sum
        }
        fp8gemm.tile.store %total, %out[%row, %column] : !sum, !matrix
      }
    } operands {
    ^bb0:
    } scales {
    ^bb0:
    }
  }
  return
}
