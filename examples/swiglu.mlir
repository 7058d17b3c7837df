// The first half of a feed-forward block of four experts. Each weight is [gate; up], and
// silu(gate) * up is quantized so that the next matmul takes it as it is.
func.func @swiglu(%a: tensor<?x2048xf8E4M3FN>, %sa: tensor<?x16xf32>,
                  %b: tensor<4x1536x2048xf8E4M3FN>, %sb: tensor<4x12x16xf32>,
                  %counts: tensor<4xi32>,
                  %init: tensor<?x768xf8E4M3FN>, %init_scale: tensor<?x6xf32>)
    -> (tensor<?x768xf8E4M3FN>, tensor<?x6xf32>) {
  %d, %ds = fp8gemm.matmul %a scale(%sa, block = [1, 128]), %b scale(%sb, block = [128, 128])
       groups(counts %counts) outs(%init scale(%init_scale, block = [1, 128])) gated
     : tensor<?x2048xf8E4M3FN>, tensor<?x16xf32>, tensor<4x1536x2048xf8E4M3FN>, tensor<4x12x16xf32>,
       tensor<4xi32> -> tensor<?x768xf8E4M3FN>, tensor<?x6xf32>
     epilogue {
     ^bb0(%gate: f32, %up: f32):
       %one = arith.constant 1.0 : f32
       %minus_log2_e = arith.constant -1.44269504 : f32
       %exponent = arith.mulf %gate, %minus_log2_e : f32
       %power = math.exp2 %exponent : f32
       %denominator = arith.addf %power, %one : f32
       %silu = arith.divf %gate, %denominator fastmath<afn> : f32
       %y = arith.mulf %silu, %up : f32
       fp8gemm.yield %y : f32
     }
  return %d, %ds : tensor<?x768xf8E4M3FN>, tensor<?x6xf32>
}
