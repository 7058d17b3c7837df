// The gradient of DeepSeek-V3's 576 x 7168 kv_a weight, added in f32 to that of earlier batches.
// K is the count of tokens, and both operands have a scale for each 1 x 128.
func.func @weight_gradient(%dy: tensor<576x?xf8E5M2>, %sdy: tensor<576x?xf32>,
                           %x: tensor<7168x?xf8E4M3FN>, %sx: tensor<7168x?xf32>,
                           %sum: tensor<576x7168xf32>) -> tensor<576x7168xf32> {
  %d = fp8gemm.matmul %dy scale(%sdy, block = [1, 128]), %x scale(%sx, block = [1, 128]) outs(%sum)
       accumulate
     : tensor<576x?xf8E5M2>, tensor<576x?xf32>, tensor<7168x?xf8E4M3FN>, tensor<7168x?xf32>
       -> tensor<576x7168xf32>
  return %d : tensor<576x7168xf32>
}
