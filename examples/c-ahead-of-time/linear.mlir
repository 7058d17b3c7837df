// 192 features from 200, for any number of tokens. Activations have a scale for each 1 x 128,
// weights for each 128 x 128.
func.func @linear(%a: tensor<?x200xf8E4M3FN>, %sa: tensor<?x2xf32>,
                  %b: tensor<192x200xf8E4M3FN>, %sb: tensor<2x2xf32>,
                  %init: tensor<?x192xf32>) -> tensor<?x192xf32> {
  %d = fp8gemm.matmul %a scale(%sa, block = [1, 128]), %b scale(%sb, block = [128, 128]) outs(%init)
     : tensor<?x200xf8E4M3FN>, tensor<?x2xf32>, tensor<192x200xf8E4M3FN>, tensor<2x2xf32>
       -> tensor<?x192xf32>
  return %d : tensor<?x192xf32>
}
