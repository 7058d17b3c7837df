// softmax(queries * keys^T / sqrt(128) + mask) for two heads and any number of keys.
func.func @attention_scores(%queries: tensor<2x?x128xf8E4M3FN>, %keys: tensor<2x?x128xf8E4M3FN>,
                            %mask: tensor<?x?xbf16>,
                            %init: tensor<2x?x?xbf16>) -> tensor<2x?x?xbf16> {
  %d = fp8gemm.matmul %queries, %keys ins(%mask) outs(%init) softmax
     : tensor<2x?x128xf8E4M3FN>, tensor<2x?x128xf8E4M3FN>, tensor<?x?xbf16> -> tensor<2x?x?xbf16>
     epilogue {
     ^bb0(%product: f32, %offset: f32):
       %factor = arith.constant 0.08838835 : f32
       %logit = math.fma %product, %factor, %offset : f32
       fp8gemm.yield %logit : f32
     }
  return %d : tensor<2x?x?xbf16>
}
