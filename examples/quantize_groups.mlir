// An operand of the weight gradient of 8 experts: the FP8 tokens of the forward pass, transposed
// and quantized again, with each expert's tokens padded to a multiple of 128.
func.func @quantize_groups(%x: tensor<?x2048xf8E4M3FN>, %sx: tensor<?x16xf32>, %counts: tensor<8xi64>,
                           %data: tensor<2048x?xf8E4M3FN>, %scales: tensor<2048x?xf32>,
                           %padded: tensor<8xi32>)
    -> (tensor<2048x?xf8E4M3FN>, tensor<2048x?xf32>, tensor<8xi32>) {
  %q, %s, %k = fp8gemm.quantize %x scale(%sx, block = [1, 128]) transpose groups(counts %counts)
       outs(%data scale(%scales, block = [1, 128]), %padded)
     : tensor<?x2048xf8E4M3FN>, tensor<?x16xf32>, tensor<8xi64>
       -> tensor<2048x?xf8E4M3FN>, tensor<2048x?xf32>, tensor<8xi32>
  return %q, %s, %k : tensor<2048x?xf8E4M3FN>, tensor<2048x?xf32>, tensor<8xi32>
}
