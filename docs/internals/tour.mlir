// The matmul that tour.md follows. Its schedule keeps the IR short.
func.func @tour(%a: tensor<512x1024xf8E4M3FN>, %sa: tensor<512x8xf32>,
                %b: tensor<256x1024xf8E4M3FN>, %sb: tensor<2x8xf32>,
                %init: tensor<512x256xbf16>) -> tensor<512x256xbf16> {
  %d = fp8gemm.matmul %a scale(%sa, block = [1, 128]), %b scale(%sb, block = [128, 128]) outs(%init)
       schedule(#fp8gemm.schedule<tile = [128, 64], stages = 4, unroll = 1, overlap = false>)
     : tensor<512x1024xf8E4M3FN>, tensor<512x8xf32>, tensor<256x1024xf8E4M3FN>, tensor<2x8xf32>
       -> tensor<512x256xbf16>
  return %d : tensor<512x256xbf16>
}
