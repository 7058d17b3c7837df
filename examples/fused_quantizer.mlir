// Experts whose weights are in bf16, as they are in training. With few tokens for each expert, the
// matmul quantizes them itself, so that the FP8 weights never reach memory.
!bf16_experts = tensor<16x768x2048xbf16>
!fp8_experts = tensor<16x768x2048xf8E4M3FN>
!expert_scales = tensor<16x6x16xf32>
func.func @fused_quantizer(%a: tensor<?x2048xf8E4M3FN>, %sa: tensor<?x16xf32>,
                           %w: !bf16_experts, %counts: tensor<16xi32>,
                           %init: tensor<?x768xbf16>) -> tensor<?x768xbf16> {
  %data = tensor.empty() : !fp8_experts
  %scales = tensor.empty() : !expert_scales
  %b, %sb = fp8gemm.quantize %w outs(%data scale(%scales, block = [128, 128]))
     : !bf16_experts -> !fp8_experts, !expert_scales
  %d = fp8gemm.matmul %a scale(%sa, block = [1, 128]), %b scale(%sb, block = [128, 128])
       groups(counts %counts) outs(%init)
     : tensor<?x2048xf8E4M3FN>, tensor<?x16xf32>, !fp8_experts, !expert_scales, tensor<16xi32>
       -> tensor<?x768xbf16>
  return %d : tensor<?x768xbf16>
}
