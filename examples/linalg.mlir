// Plain linalg, with no fp8gemm op: the matmul of dense.mlir, as one generic and a rounding.
// The floordivs in the scales' maps say that their blocks are 1 x 128 and 128 x 128.
#identity = affine_map<(m, n) -> (m, n)>

func.func @linalg(%a: tensor<?x7168xf8E4M3FN>, %sa: tensor<?x56xf32>,
                  %b: tensor<576x7168xf8E4M3FN>, %sb: tensor<5x56xf32>,
                  %init: tensor<?x576xbf16>) -> tensor<?x576xbf16> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %m = tensor.dim %a, %c0 : tensor<?x7168xf8E4M3FN>
  %empty = tensor.empty(%m) : tensor<?x576xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x576xf32>) -> tensor<?x576xf32>
  %sums = linalg.generic {
      indexing_maps = [affine_map<(m, n, k) -> (m, k)>,
                       affine_map<(m, n, k) -> (m, k floordiv 128)>,
                       affine_map<(m, n, k) -> (n, k)>,
                       affine_map<(m, n, k) -> (n floordiv 128, k floordiv 128)>,
                       affine_map<(m, n, k) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %sa, %b, %sb : tensor<?x7168xf8E4M3FN>, tensor<?x56xf32>,
                             tensor<576x7168xf8E4M3FN>, tensor<5x56xf32>)
      outs(%zeros : tensor<?x576xf32>) {
  ^bb0(%x: f8E4M3FN, %sx: f32, %y: f8E4M3FN, %sy: f32, %sum: f32):
    %wide_x = arith.extf %x : f8E4M3FN to f32
    %wide_y = arith.extf %y : f8E4M3FN to f32
    %left = arith.mulf %wide_x, %sx : f32
    %right = arith.mulf %wide_y, %sy : f32
    %product = arith.mulf %left, %right : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<?x576xf32>
  %d = linalg.generic {indexing_maps = [#identity, #identity], iterator_types = ["parallel", "parallel"]}
      ins(%sums : tensor<?x576xf32>) outs(%init : tensor<?x576xbf16>) {
  ^bb0(%sum: f32, %unused: bf16):
    %rounded = arith.truncf %sum : f32 to bf16
    linalg.yield %rounded : bf16
  } -> tensor<?x576xbf16>
  return %d : tensor<?x576xbf16>
}
