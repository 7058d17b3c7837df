// 2:4 sparse weights with power-of-two scales, which Blackwell applies in the sparse MMA.
func.func @sparse_e8m0(%a: tensor<?x4096xf8E4M3FN>, %sa: tensor<?x32xf8E8M0FNU>,
                       %b: tensor<1024x2048xf8E4M3FN>, %mb: tensor<128x4096xi8>,
                       %sb: tensor<8x32xf8E8M0FNU>,
                       %init: tensor<?x1024xbf16>) -> tensor<?x1024xbf16> {
  %d = fp8gemm.matmul %a scale(%sa, block = [1, 128]), %b sparse(%mb) scale(%sb, block = [128, 128])
       outs(%init)
     : tensor<?x4096xf8E4M3FN>, tensor<?x32xf8E8M0FNU>, tensor<1024x2048xf8E4M3FN>,
       tensor<128x4096xi8>, tensor<8x32xf8E8M0FNU> -> tensor<?x1024xbf16>
  return %d : tensor<?x1024xbf16>
}
