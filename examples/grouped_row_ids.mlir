// Four experts, each a 768 x 2048 weight. Each expert's tokens start at a multiple of 128 rows,
// and %ids holds the expert of each row, or -1 for padding.
func.func @grouped_row_ids(%a: tensor<?x2048xf8E4M3FN>, %sa: tensor<?x16xf32>,
                           %b: tensor<4x768x2048xf8E4M3FN>, %sb: tensor<4x6x16xf32>,
                           %ids: tensor<?xi32>,
                           %init: tensor<?x768xbf16>) -> tensor<?x768xbf16> {
  %d = fp8gemm.matmul %a scale(%sa, block = [1, 128]), %b scale(%sb, block = [128, 128])
       groups(row_ids %ids) outs(%init)
     : tensor<?x2048xf8E4M3FN>, tensor<?x16xf32>, tensor<4x768x2048xf8E4M3FN>, tensor<4x6x16xf32>,
       tensor<?xi32> -> tensor<?x768xbf16>
  return %d : tensor<?x768xbf16>
}
