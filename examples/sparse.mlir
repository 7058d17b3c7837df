// Any number of tokens times a 2:4 sparse 1024 x 4096 weight, with one scale for each operand.
// Tensor cores take only a sparse first operand, so the compiler swaps the two.
func.func @sparse(%a: tensor<?x4096xf8E4M3FN>, %sa: tensor<1x1xf32>,
                  %b: tensor<1024x2048xf8E4M3FN>, %mb: tensor<128x4096xi8>, %sb: tensor<1x1xf32>,
                  %init: tensor<?x1024xbf16>) -> tensor<?x1024xbf16> {
  %d = fp8gemm.matmul %a scale(%sa, block = [*, *]), %b sparse(%mb) scale(%sb, block = [*, *])
       outs(%init) fast_accumulation
     : tensor<?x4096xf8E4M3FN>, tensor<1x1xf32>,
       tensor<1024x2048xf8E4M3FN>, tensor<128x4096xi8>, tensor<1x1xf32> -> tensor<?x1024xbf16>
  return %d : tensor<?x1024xbf16>
}
