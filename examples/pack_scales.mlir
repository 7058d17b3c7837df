// A checkpoint's power-of-two scales for each 128 x 128 become MXFP8's swizzled ones for each 1 x 32.
func.func @pack_scales(%w: tensor<576x7168xf8E4M3FN>, %s: tensor<5x56xf32>,
                       %init: tensor<5x28672xf8E8M0FNU>) -> tensor<5x28672xf8E8M0FNU> {
  %p = fp8gemm.pack_scales %w scale(%s, block = [128, 128]) outs(%init, block = [1, 32], swizzled)
     : tensor<576x7168xf8E4M3FN>, tensor<5x56xf32> -> tensor<5x28672xf8E8M0FNU>
  return %p : tensor<5x28672xf8E8M0FNU>
}
