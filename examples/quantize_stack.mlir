// Four experts' [K, N] weights become one [4, N, K] operand, with UE8M0 scales packed into words.
!weight = tensor<1024x256xbf16>
!data = tensor<4x256x1024xf8E4M3FN>
!words = tensor<4x256x2xi32>
func.func @quantize_stack(%w0: !weight, %w1: !weight, %w2: !weight, %w3: !weight,
                          %data: !data, %words: !words) -> (!data, !words) {
  %q, %s = fp8gemm.quantize %w0, %w1, %w2, %w3 transpose
       outs(%data scale(%words, block = [128, 128], packed)) : !weight -> !data, !words
  return %q, %s : !data, !words
}
