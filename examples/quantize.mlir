// Any number of tokens from bf16 to e4m3, with a scale for each 1 x 128.
func.func @quantize(%x: tensor<?x7168xbf16>, %data: tensor<?x7168xf8E4M3FN>, %scales: tensor<?x56xf32>)
    -> (tensor<?x7168xf8E4M3FN>, tensor<?x56xf32>) {
  %q, %s = fp8gemm.quantize %x outs(%data scale(%scales, block = [1, 128]))
     : tensor<?x7168xbf16> -> tensor<?x7168xf8E4M3FN>, tensor<?x56xf32>
  return %q, %s : tensor<?x7168xf8E4M3FN>, tensor<?x56xf32>
}
