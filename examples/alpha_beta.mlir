// alpha * product + beta * c. The two numbers are given with each call, and the kernel takes them by value.
func.func @alpha_beta(%a: tensor<?x1024xf8E4M3FN>, %b: tensor<512x1024xf8E4M3FN>,
                      %alpha: f32, %c: tensor<?x512xbf16>, %beta: f32,
                      %init: tensor<?x512xbf16>) -> tensor<?x512xbf16> {
  %d = fp8gemm.matmul %a, %b ins(%c, %alpha, %beta) outs(%init)
     : tensor<?x1024xf8E4M3FN>, tensor<512x1024xf8E4M3FN>, tensor<?x512xbf16>, f32, f32
       -> tensor<?x512xbf16>
     epilogue {
     ^bb0(%product: f32, %old: f32, %p: f32, %q: f32):
       %scaled = arith.mulf %p, %product : f32
       %y = math.fma %q, %old, %scaled : f32
       fp8gemm.yield %y : f32
     }
  return %d : tensor<?x512xbf16>
}
