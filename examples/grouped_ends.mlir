// Four experts, each a 768 x 2048 weight. The tokens are sorted by expert, with no padding,
// and %ends holds the row after each expert's last.
func.func @grouped_ends(%a: tensor<?x2048xf8E4M3FN>, %sa: tensor<?x16xf32>,
                        %b: tensor<4x768x2048xf8E4M3FN>, %sb: tensor<4x6x16xf32>,
                        %ends: tensor<4xi64>,
                        %init: tensor<?x768xbf16>) -> tensor<?x768xbf16> {
  %d = fp8gemm.matmul %a scale(%sa, block = [1, 128]), %b scale(%sb, block = [128, 128])
       groups(ends %ends) outs(%init)
     : tensor<?x2048xf8E4M3FN>, tensor<?x16xf32>, tensor<4x768x2048xf8E4M3FN>, tensor<4x6x16xf32>,
       tensor<4xi64> -> tensor<?x768xbf16>
  return %d : tensor<?x768xbf16>
}
