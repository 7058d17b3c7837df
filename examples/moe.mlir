// A whole layer of experts with SwiGLU: tokens and their routing go in, and combined tokens come out.
func.func @moe(%x: tensor<?x512xbf16>,
               %gate_up: tensor<16x384x512xf8E4M3FN>, %s1: tensor<16x3x4xf32>,
               %down: tensor<16x512x192xf8E4M3FN>, %s2: tensor<16x4x2xf32>,
               %ids: tensor<?x4xi64>, %weights: tensor<?x4xf32>,
               %init: tensor<?x512xbf16>) -> tensor<?x512xbf16> {
  %y = fp8gemm.moe %x, %gate_up scale(%s1, block = [128, 128]), %down scale(%s2, block = [128, 128])
       route(%ids, %weights) outs(%init)
     : tensor<?x512xbf16>, tensor<16x384x512xf8E4M3FN>, tensor<16x3x4xf32>,
       tensor<16x512x192xf8E4M3FN>, tensor<16x4x2xf32>, tensor<?x4xi64>, tensor<?x4xf32>
       -> tensor<?x512xbf16>
    activation {
    ^bb0(%gate: f32, %up: f32):
      %one = arith.constant 1.0 : f32
      %negated = arith.negf %gate : f32
      %power = math.exp %negated : f32
      %sum = arith.addf %one, %power : f32
      %silu = arith.divf %gate, %sum fastmath<afn> : f32
      %product = arith.mulf %silu, %up : f32
      fp8gemm.yield %product : f32
    }
  return %y : tensor<?x512xbf16>
}
