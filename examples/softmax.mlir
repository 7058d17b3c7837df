// int8 with a scale for each row, then the softmax of each row. A row of 256 fits one tile, so
// this is one kernel and the logits stay in registers.
func.func @softmax(%a: tensor<?x1024xi8>, %sa: tensor<?x1xf32>,
                   %b: tensor<256x1024xi8>, %sb: tensor<256x1xf32>,
                   %init: tensor<?x256xbf16>) -> tensor<?x256xbf16> {
  %d = fp8gemm.matmul %a scale(%sa, block = [1, *]), %b scale(%sb, block = [1, *])
       outs(%init) softmax
     : tensor<?x1024xi8>, tensor<?x1xf32>, tensor<256x1024xi8>, tensor<256x1xf32>
       -> tensor<?x256xbf16>
  return %d : tensor<?x256xbf16>
}
