// Four experts, each with a slab of 64 rows. %counts says how many of them hold tokens,
// which is typically 24.
func.func @grouped_masked(%a: tensor<4x64x2048xf8E4M3FN>, %sa: tensor<4x64x16xf32>,
                          %b: tensor<4x768x2048xf8E4M3FN>, %sb: tensor<4x6x16xf32>,
                          %counts: tensor<4xi32>,
                          %init: tensor<4x64x768xbf16>) -> tensor<4x64x768xbf16> {
  %d = fp8gemm.matmul %a scale(%sa, block = [1, 128]), %b scale(%sb, block = [128, 128])
       groups(masked %counts, expected_m = 24) outs(%init)
     : tensor<4x64x2048xf8E4M3FN>, tensor<4x64x16xf32>, tensor<4x768x2048xf8E4M3FN>, tensor<4x6x16xf32>,
       tensor<4xi32> -> tensor<4x64x768xbf16>
  return %d : tensor<4x64x768xbf16>
}
