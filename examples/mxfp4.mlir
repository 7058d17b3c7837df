// bf16 activations by MXFP4 weights, as a checkpoint stores them: each byte holds two elements.
func.func @mxfp4(%a: tensor<?x4096xbf16>, %b: tensor<512x2048xi8>, %sb: tensor<512x128xf8E8M0FNU>,
                 %init: tensor<?x512xbf16>) -> tensor<?x512xbf16> {
  %d = fp8gemm.matmul %a, %b as f4E2M1FN scale(%sb, block = [1, 32]) outs(%init)
     : tensor<?x4096xbf16>, tensor<512x2048xi8>, tensor<512x128xf8E8M0FNU> -> tensor<?x512xbf16>
  return %d : tensor<?x512xbf16>
}
