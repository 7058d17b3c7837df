// MXFP8 activations by MXFP4 weights. Blackwell's MMA applies the scales of both.
func.func @mxfp8_by_mxfp4(%a: tensor<?x4096xf8E4M3FN>, %sa: tensor<?x128xf8E8M0FNU>,
                          %b: tensor<512x2048xi8>, %sb: tensor<512x128xf8E8M0FNU>,
                          %init: tensor<?x512xbf16>) -> tensor<?x512xbf16> {
  %d = fp8gemm.matmul %a scale(%sa, block = [1, 32]), %b as f4E2M1FN scale(%sb, block = [1, 32]) outs(%init)
     : tensor<?x4096xf8E4M3FN>, tensor<?x128xf8E8M0FNU>, tensor<512x2048xi8>, tensor<512x128xf8E8M0FNU>
       -> tensor<?x512xbf16>
  return %d : tensor<?x512xbf16>
}
