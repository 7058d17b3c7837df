// Activations that are multiplied as they are, by FP8 weights that the kernel converts to bf16.
// At a small M this is faster than quantizing them first, and more accurate.
func.func @bf16_activations(%a: tensor<?x7168xbf16>, %b: tensor<576x7168xf8E4M3FN>,
                            %sb: tensor<5x56xf32>, %init: tensor<?x576xbf16>) -> tensor<?x576xbf16> {
  %d = fp8gemm.matmul %a, %b scale(%sb, block = [128, 128]) outs(%init)
     : tensor<?x7168xbf16>, tensor<576x7168xf8E4M3FN>, tensor<5x56xf32> -> tensor<?x576xbf16>
  return %d : tensor<?x576xbf16>
}
