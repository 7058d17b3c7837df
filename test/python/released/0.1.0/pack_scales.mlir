module {
  func.func @pack_scales(%arg0: tensor<?x?xf8E4M3FN>, %arg1: tensor<?x?xf32>, %arg2: tensor<?x?xi32>) -> tensor<?x?xi32> {
    %0 = fp8gemm.pack_scales %arg0 scale(%arg1, block = [1, 128], plain) outs(%arg2, block = [1, 128], packed) : tensor<?x?xf8E4M3FN>, tensor<?x?xf32> -> tensor<?x?xi32>
    return %0 : tensor<?x?xi32>
  }
}
