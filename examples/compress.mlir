// Weights that are 2:4 sparse, from dense storage to the form that a matmul takes. Each row of
// %violations gets the first column at which that row is not 2:4, or -1.
func.func @compress(%w: tensor<?x7168xf8E4M3FN>, %data: tensor<?x3584xf8E4M3FN>,
                    %metadata: tensor<?x7168xi8>, %violations: tensor<?x1xi32>)
    -> (tensor<?x3584xf8E4M3FN>, tensor<?x7168xi8>, tensor<?x1xi32>) {
  %d, %m, %v = fp8gemm.compress %w outs(%data, %metadata, %violations)
     : tensor<?x7168xf8E4M3FN> -> tensor<?x3584xf8E4M3FN>, tensor<?x7168xi8>, tensor<?x1xi32>
  return %d, %m, %v : tensor<?x3584xf8E4M3FN>, tensor<?x7168xi8>, tensor<?x1xi32>
}
