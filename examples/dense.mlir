// DeepSeek-V3's kv_a projection: any number of tokens times a 576 x 7168 weight.
// Activations have a scale for each 1 x 128, weights for each 128 x 128.
func.func @dense(%a: tensor<?x7168xf8E4M3FN>, %sa: tensor<?x56xf32>,
                 %b: tensor<576x7168xf8E4M3FN>, %sb: tensor<5x56xf32>,
                 %init: tensor<?x576xbf16>) -> tensor<?x576xbf16> {
  %d = fp8gemm.matmul %a scale(%sa, block = [1, 128]), %b scale(%sb, block = [128, 128]) outs(%init)
     : tensor<?x7168xf8E4M3FN>, tensor<?x56xf32>, tensor<576x7168xf8E4M3FN>, tensor<5x56xf32>
       -> tensor<?x576xbf16>
  return %d : tensor<?x576xbf16>
}
