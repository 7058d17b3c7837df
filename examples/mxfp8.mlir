// Llama 3 8B's key projection in MXFP8: a power-of-two scale for each 1 x 32 of both operands.
// Blackwell applies them in the MMA. Hopper cannot, so there the kernel promotes after each 32 of K.
func.func @mxfp8(%a: tensor<?x4096xf8E4M3FN>, %sa: tensor<?x128xf8E8M0FNU>,
                 %b: tensor<1024x4096xf8E4M3FN>, %sb: tensor<1024x128xf8E8M0FNU>,
                 %init: tensor<?x1024xbf16>) -> tensor<?x1024xbf16> {
  %d = fp8gemm.matmul %a scale(%sa, block = [1, 32]), %b scale(%sb, block = [1, 32]) outs(%init)
     : tensor<?x4096xf8E4M3FN>, tensor<?x128xf8E8M0FNU>, tensor<1024x4096xf8E4M3FN>,
       tensor<1024x128xf8E8M0FNU> -> tensor<?x1024xbf16>
  return %d : tensor<?x1024xbf16>
}
