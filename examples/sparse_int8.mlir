// The exact product of a 2:4 sparse 512 x 1024 matrix of int8 and any number of dense rows.
func.func @sparse_int8(%a: tensor<512x512xi8>, %ma: tensor<64x1024xi8>, %b: tensor<?x1024xi8>,
                       %init: tensor<512x?xi32>) -> tensor<512x?xi32> {
  %d = fp8gemm.matmul %a sparse(%ma), %b outs(%init)
     : tensor<512x512xi8>, tensor<64x1024xi8>, tensor<?x1024xi8> -> tensor<512x?xi32>
  return %d : tensor<512x?xi32>
}
