module {
  func.func @compress(%arg0: tensor<?x?xf8E4M3FN>, %arg1: tensor<?x?xf8E4M3FN>, %arg2: tensor<?x?xi8>, %arg3: tensor<?x1xi32>) -> (tensor<?x?xf8E4M3FN>, tensor<?x?xi8>, tensor<?x1xi32>) {
    %0:3 = fp8gemm.compress %arg0 outs(%arg1, %arg2, %arg3) : tensor<?x?xf8E4M3FN> -> tensor<?x?xf8E4M3FN>, tensor<?x?xi8>, tensor<?x1xi32>
    return %0#0, %0#1, %0#2 : tensor<?x?xf8E4M3FN>, tensor<?x?xi8>, tensor<?x1xi32>
  }
}
