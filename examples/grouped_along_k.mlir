// The weight gradients of four experts, added to f32 sums. K runs over the tokens, and %counts
// says how many each expert has: a multiple of 128. Both operands have a scale for each 1 x 128.
func.func @grouped_along_k(%a: tensor<512x?xf8E4M3FN>, %sa: tensor<512x?xf32>,
                           %b: tensor<768x?xf8E4M3FN>, %sb: tensor<768x?xf32>,
                           %counts: tensor<4xi32>,
                           %init: tensor<4x512x768xf32>) -> tensor<4x512x768xf32> {
  %d = fp8gemm.matmul %a scale(%sa, block = [1, 128]), %b scale(%sb, block = [1, 128])
       groups(along_k %counts) outs(%init) accumulate
     : tensor<512x?xf8E4M3FN>, tensor<512x?xf32>, tensor<768x?xf8E4M3FN>, tensor<768x?xf32>,
       tensor<4xi32> -> tensor<4x512x768xf32>
  return %d : tensor<4x512x768xf32>
}
