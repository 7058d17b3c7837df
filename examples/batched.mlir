// Four independent products of one shape.
func.func @batched(%a: tensor<4x?x2048xf8E4M3FN>, %sa: tensor<4x?x16xf32>,
                   %b: tensor<4x768x2048xf8E4M3FN>, %sb: tensor<4x6x16xf32>,
                   %init: tensor<4x?x768xbf16>) -> tensor<4x?x768xbf16> {
  %d = fp8gemm.matmul %a scale(%sa, block = [1, 128]), %b scale(%sb, block = [128, 128])
       outs(%init)
     : tensor<4x?x2048xf8E4M3FN>, tensor<4x?x16xf32>, tensor<4x768x2048xf8E4M3FN>, tensor<4x6x16xf32>
       -> tensor<4x?x768xbf16>
  return %d : tensor<4x?x768xbf16>
}
