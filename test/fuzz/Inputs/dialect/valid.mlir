func.func @bias_gelu(%a: tensor<?x2048xf8E4M3FN>, %sa: tensor<?x16xf32>,
                     %b: tensor<1024x2048xf8E4M3FN>, %sb: tensor<8x16xf32>,
                     %bias: tensor<1x1024xbf16>,
                     %init: tensor<?x1024xbf16>) -> tensor<?x1024xbf16> {
  %d = fp8gemm.matmul %a scale(%sa, block = [1, 128]), %b scale(%sb, block = [128, 128])
       ins(%bias) outs(%init)
     : tensor<?x2048xf8E4M3FN>, tensor<?x16xf32>, tensor<1024x2048xf8E4M3FN>, tensor<8x16xf32>,
       tensor<1x1024xbf16> -> tensor<?x1024xbf16>
     epilogue {
     ^bb0(%product: f32, %offset: f32):
       %one_half = arith.constant 0.5 : f32
       %root_half = arith.constant 0.70710678 : f32
       %x = arith.addf %product, %offset : f32
       %half = arith.mulf %x, %one_half : f32
       %t = arith.mulf %x, %root_half : f32
       %erf = math.erf %t : f32
       %y = math.fma %half, %erf, %half : f32
       fp8gemm.yield %y : f32
     }
  return %d : tensor<?x1024xbf16>
}
