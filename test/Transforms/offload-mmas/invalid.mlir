// RUN: %{with-preamble} %s | fp8-opt --fp8gemm-offload-mmas --verify-diagnostics

#plan = #fp8gemm.plan<roles = [<"math", warps = 8>, <"mma", warps = 1, elected = true>],
  channels = [<"math.accumulator", count = 2, bytes = 16>], buffers = []>
!b = !fp8gemm.tile<192x128xf8E4M3FN, shared<swizzle = 128>>
!operands = !fp8gemm.channel<!fp8_128x128, !b>
!accumulator = tensor<128x192xf32>

func.func @from_one(%t: !floats) {
  %result = fp8gemm.kernel "k" outs(%t : !floats) -> !floats attributes {plan = #plan} {
  ^bb0(%out: !matrix):
    %c128 = arith.constant 128 : i32
    %channel = fp8gemm.channel.create stages 1 : !operands
    fp8gemm.warp_specialize {
      fp8gemm.role <"math", warps = 8> {
        fp8gemm.for_each_tile in [%c128, %c128, %c128] {
        ^bb0(%row: i32, %column: i32, %begin: i32, %end: i32):
          %one = arith.constant dense<1.0> : !accumulator
          // expected-error @below {{that all sum the whole loop from zero, or that all start afresh}}
          %total = scf.for %k = %begin to %end step %c128 iter_args(%accumulator = %one) -> !accumulator : i32 {
            %slot, %tiles:2 = fp8gemm.channel.wait %channel : !operands
            %next = fp8gemm.tile.mma %tiles#0, %tiles#1, %accumulator using(#tcgen05) : !fp8_128x128, !b -> !accumulator
            fp8gemm.channel.release %slot
            scf.yield %next : !accumulator
          }
          fp8gemm.tile.store %total, %out[%row, %column] : !accumulator, !matrix
        }
      }
    }
  }
  return
}
