// residual + gain * relu(product), with a gain for each row and a whole matrix as the residual.
func.func @residual(%a: tensor<?x1024xf8E4M3FN>, %b: tensor<512x1024xf8E4M3FN>,
                    %gain: tensor<?x1xf32>, %residual: tensor<?x512xbf16>,
                    %init: tensor<?x512xbf16>) -> tensor<?x512xbf16> {
  %d = fp8gemm.matmul %a, %b ins(%gain, %residual) outs(%init)
     : tensor<?x1024xf8E4M3FN>, tensor<512x1024xf8E4M3FN>, tensor<?x1xf32>, tensor<?x512xbf16>
       -> tensor<?x512xbf16>
     epilogue {
     ^bb0(%product: f32, %g: f32, %r: f32):
       %zero = arith.constant 0.0 : f32
       %relu = arith.maximumf %product, %zero : f32
       %y = math.fma %g, %relu, %r : f32
       fp8gemm.yield %y : f32
     }
  return %d : tensor<?x512xbf16>
}
