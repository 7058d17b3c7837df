// An int8 linalg.matmul, a scale for the whole tensor, and linalg.softmax. B is K x N, as
// linalg.matmul has it by default, so each call copies it unless it is stored by columns.
!sums = tensor<?x256xi32>
!logits = tensor<?x256xf32>
#matrix = affine_map<(m, n) -> (m, n)>

func.func @linalg_softmax(%a: tensor<?x1024xi8>, %b: tensor<1024x256xi8>, %scale: tensor<f32>,
                          %init: !logits) -> !logits {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %m = tensor.dim %a, %c0 : tensor<?x1024xi8>
  %empty = tensor.empty(%m) : !sums
  %zeros = linalg.fill ins(%zero : i32) outs(%empty : !sums) -> !sums
  %sums = linalg.matmul ins(%a, %b : tensor<?x1024xi8>, tensor<1024x256xi8>) outs(%zeros : !sums) -> !sums
  %logits = linalg.generic {indexing_maps = [#matrix, affine_map<(m, n) -> ()>, #matrix],
                            iterator_types = ["parallel", "parallel"]}
      ins(%sums, %scale : !sums, tensor<f32>) outs(%init : !logits) {
  ^bb0(%sum: i32, %factor: f32, %unused: f32):
    %real = arith.sitofp %sum : i32 to f32
    %logit = arith.mulf %real, %factor : f32
    linalg.yield %logit : f32
  } -> !logits
  %p = linalg.softmax dimension(1) ins(%logits : !logits) outs(%init : !logits) -> !logits
  return %p : !logits
}
