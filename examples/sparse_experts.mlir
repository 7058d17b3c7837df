// Four experts, each a 2:4 sparse 768 x 2048 weight with a scale for each 128 x 128.
// The scales have the shape that the dense weights would give them.
func.func @sparse_experts(%a: tensor<?x2048xf8E4M3FN>, %sa: tensor<?x16xf32>,
                          %b: tensor<4x768x1024xf8E4M3FN>, %mb: tensor<4x96x2048xi8>,
                          %sb: tensor<4x6x16xf32>, %counts: tensor<4xi32>,
                          %init: tensor<?x768xbf16>) -> tensor<?x768xbf16> {
  %d = fp8gemm.matmul %a scale(%sa, block = [1, 128]), %b sparse(%mb) scale(%sb, block = [128, 128])
       groups(counts %counts) outs(%init)
     : tensor<?x2048xf8E4M3FN>, tensor<?x16xf32>,
       tensor<4x768x1024xf8E4M3FN>, tensor<4x96x2048xi8>, tensor<4x6x16xf32>, tensor<4xi32>
       -> tensor<?x768xbf16>
  return %d : tensor<?x768xbf16>
}
