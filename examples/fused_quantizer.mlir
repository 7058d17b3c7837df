// Experts whose weights are in bf16, as they are in training. With few tokens for each expert, the
// matmul quantizes them itself, so that the FP8 weights never reach memory.
!weights = tensor<16x768x2048xbf16>
!data = tensor<16x768x2048xf8E4M3FN>
!scales = tensor<16x6x16xf32>
func.func @fused_quantizer(%a: tensor<?x2048xf8E4M3FN>, %sa: tensor<?x16xf32>, %w: !weights,
                           %counts: tensor<16xi32>,
                           %init: tensor<?x768xbf16>) -> tensor<?x768xbf16> {
  %data = tensor.empty() : !data
  %scales = tensor.empty() : !scales
  %b, %sb = fp8gemm.quantize %w outs(%data scale(%scales, block = [128, 128]))
     : !weights -> !data, !scales
  %d = fp8gemm.matmul %a scale(%sa, block = [1, 128]), %b scale(%sb, block = [128, 128])
       groups(counts %counts) outs(%init)
     : tensor<?x2048xf8E4M3FN>, tensor<?x16xf32>, !data, !scales, tensor<16xi32>
       -> tensor<?x768xbf16>
  return %d : tensor<?x768xbf16>
}
