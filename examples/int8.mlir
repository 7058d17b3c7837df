// The exact product of int8 matrices. The accumulator's type follows from the operands'.
func.func @int8(%a: tensor<?x2048xi8>, %b: tensor<1024x2048xi8>,
                %init: tensor<?x1024xi32>) -> tensor<?x1024xi32> {
  %d = fp8gemm.matmul %a, %b outs(%init)
     : tensor<?x2048xi8>, tensor<1024x2048xi8> -> tensor<?x1024xi32>
  return %d : tensor<?x1024xi32>
}
