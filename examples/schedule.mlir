// One DeepSeek-V3 expert's down projection, with a schedule that overrides the cost model for every M.
// Pairs of CTAs share each tile of A; the compiler fills in the fields that are left out.
func.func @schedule(%a: tensor<?x2048xf8E4M3FN>, %sa: tensor<?x16xf32>,
                    %b: tensor<7168x2048xf8E4M3FN>, %sb: tensor<56x16xf32>,
                    %init: tensor<?x7168xbf16>) -> tensor<?x7168xbf16> {
  %d = fp8gemm.matmul %a scale(%sa, block = [1, 128]), %b scale(%sb, block = [128, 128]) outs(%init)
       schedule(#fp8gemm.schedule<tile = [128, 128], stages = 5, cluster = [1, 2]>)
     : tensor<?x2048xf8E4M3FN>, tensor<?x16xf32>, tensor<7168x2048xf8E4M3FN>, tensor<56x16xf32>
       -> tensor<?x7168xbf16>
  return %d : tensor<?x7168xbf16>
}
