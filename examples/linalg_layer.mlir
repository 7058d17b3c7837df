// A linear layer in named linalg ops, which becomes one kernel: a matmul with a weight of N x K,
// a scale for each token and each channel, a bias and a ReLU.
!wide = tensor<?x1024xf32>
#matrix = affine_map<(m, n) -> (m, n)>
#per_row = affine_map<(m, n) -> (m)>
#per_column = affine_map<(m, n) -> (n)>

func.func @linalg_layer(%x: tensor<?x2048xf8E4M3FN>, %token_scales: tensor<?xf32>,
                        %w: tensor<1024x2048xf8E4M3FN>, %channel_scales: tensor<1024xf32>,
                        %bias: tensor<1024xf32>, %init: tensor<?x1024xbf16>) -> tensor<?x1024xbf16> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %m = tensor.dim %x, %c0 : tensor<?x2048xf8E4M3FN>
  %empty = tensor.empty(%m) : !wide
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !wide) -> !wide
  %sums = linalg.matmul
      indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>,
                       affine_map<(m, n, k) -> (m, n)>]
      ins(%x, %w : tensor<?x2048xf8E4M3FN>, tensor<1024x2048xf8E4M3FN>) outs(%zeros : !wide) -> !wide
  %by_token = linalg.elementwise kind=#linalg.elementwise_kind<mul>
      indexing_maps = [#matrix, #per_row, #matrix]
      ins(%sums, %token_scales : !wide, tensor<?xf32>) outs(%empty : !wide) -> !wide
  %scaled = linalg.elementwise kind=#linalg.elementwise_kind<mul>
      indexing_maps = [#matrix, #per_column, #matrix]
      ins(%by_token, %channel_scales : !wide, tensor<1024xf32>) outs(%empty : !wide) -> !wide
  %biases = linalg.broadcast ins(%bias : tensor<1024xf32>) outs(%empty : !wide) dimensions = [0]
  %shifted = linalg.add ins(%scaled, %biases : !wide, !wide) outs(%empty : !wide) -> !wide
  %relu = linalg.max ins(%shifted, %zeros : !wide, !wide) outs(%empty : !wide) -> !wide
  %y = linalg.copy ins(%relu : !wide) outs(%init : tensor<?x1024xbf16>) -> tensor<?x1024xbf16>
  return %y : tensor<?x1024xbf16>
}
