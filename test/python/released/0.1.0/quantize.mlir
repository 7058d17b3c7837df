module {
  func.func @quantize(%arg0: tensor<?x256xbf16>, %arg1: tensor<?x256xf8E4M3FN>, %arg2: tensor<?x?xf32>) -> (tensor<?x256xf8E4M3FN>, tensor<?x?xf32>) {
    %0:2 = fp8gemm.quantize %arg0 outs(%arg1 scale(%arg2, block = [1, 128], plain)) : tensor<?x256xbf16> -> tensor<?x256xf8E4M3FN>, tensor<?x?xf32>
    return %0#0, %0#1 : tensor<?x256xf8E4M3FN>, tensor<?x?xf32>
  }
}
