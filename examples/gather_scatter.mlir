// Row m of the product takes row `from[m]` of A, and goes to row `to[m]` of the result.
func.func @gather_scatter(%a: tensor<?x512xf8E4M3FN>, %sa: tensor<?x4xf32>,
                          %b: tensor<4x256x512xf8E4M3FN>, %sb: tensor<4x2x4xf32>,
                          %counts: tensor<4xi32>, %from: tensor<?xi32>, %to: tensor<?xi64>,
                          %init: tensor<?x256xbf16>) -> tensor<?x256xbf16> {
  %d = fp8gemm.matmul %a scale(%sa, block = [1, 128]), %b scale(%sb, block = [128, 128])
       groups(counts %counts) gather(%from) scatter(%to) outs(%init)
     : tensor<?x512xf8E4M3FN>, tensor<?x4xf32>, tensor<4x256x512xf8E4M3FN>, tensor<4x2x4xf32>,
       tensor<4xi32>, tensor<?xi32>, tensor<?xi64> -> tensor<?x256xbf16>
  return %d : tensor<?x256xbf16>
}
