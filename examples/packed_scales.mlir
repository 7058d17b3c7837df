// E8M0 scales as other libraries store them: four to a word for the activations, as DeepGEMM has
// them, and in PyTorch's swizzled layout for the MXFP8 weights. No target converts them first.
func.func @packed_scales(%a: tensor<?x4096xf8E4M3FN>, %sa: tensor<?x8xi32>,
                         %b: tensor<1024x4096xf8E4M3FN>, %sb: tensor<8x16384xf8E8M0FNU>,
                         %init: tensor<?x1024xbf16>) -> tensor<?x1024xbf16> {
  %d = fp8gemm.matmul %a scale(%sa, block = [1, 128], packed),
                      %b scale(%sb, block = [1, 32], swizzled) outs(%init)
     : tensor<?x4096xf8E4M3FN>, tensor<?x8xi32>, tensor<1024x4096xf8E4M3FN>,
       tensor<8x16384xf8E8M0FNU> -> tensor<?x1024xbf16>
  return %d : tensor<?x1024xbf16>
}
