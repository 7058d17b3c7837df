func.func @layer(%a: tensor<?x256xf8E4M3FN>, %init: tensor<?x?xbf16>) -> tensor<?x?xbf16> {
  %d = fp8gemm.matmul %a, %a outs(%init) schedule(#fp8gemm.schedule<tile = [64, 16], stages = 2, unroll = 1>)
     : tensor<?x256xf8E4M3FN>, tensor<?x256xf8E4M3FN> -> tensor<?x?xbf16>
  return %d : tensor<?x?xbf16>
}
