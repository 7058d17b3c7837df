// Llama 3 70B's QKV projection on one of eight GPUs, with a scale for each token and each channel.
// No scale changes along K, so fast accumulation can leave the whole sum to the tensor cores.
func.func @rowwise(%a: tensor<?x8192xf8E4M3FN>, %sa: tensor<?x1xf32>,
                   %b: tensor<1280x8192xf8E4M3FN>, %sb: tensor<1280x1xf32>,
                   %init: tensor<?x1280xbf16>) -> tensor<?x1280xbf16> {
  %d = fp8gemm.matmul %a scale(%sa, block = [1, *]), %b scale(%sb, block = [1, *]) outs(%init)
       fast_accumulation
     : tensor<?x8192xf8E4M3FN>, tensor<?x1xf32>, tensor<1280x8192xf8E4M3FN>, tensor<1280x1xf32>
       -> tensor<?x1280xbf16>
  return %d : tensor<?x1280xbf16>
}
