func.func @gated(%a: tensor<?x?xi8>, %sa: tensor<?x1xbf16>, %b: tensor<?x?xi8>, %bias: tensor<1x?xf16>,
                 %d: tensor<?x?xf16>) -> tensor<?x?xf16> {
  %r = fp8gemm.matmul %a scale(%sa, block = [64, *]), %b layout(columns) ins(%bias) outs(%d) accumulate gated
     : tensor<?x?xi8>, tensor<?x1xbf16>, tensor<?x?xi8>, tensor<1x?xf16> -> tensor<?x?xf16> epilogue {
  ^bb0(%gate: f32, %up: f32, %offset: f32):
    %0 = arith.truncf %gate : f32 to f16
    %1 = arith.extf %0 : f16 to f32
    %2 = math.fma %1, %up, %offset : f32
    fp8gemm.yield %2 : f32
  }
  return %r : tensor<?x?xf16>
}

func.func @integer_blocks(%a: tensor<2x5x200xi8>, %b: tensor<2x70x200xi8>, %sb: tensor<2x1x4xf8E8M0FNU>,
                          %d: tensor<2x5x70xf32>) -> tensor<2x5x70xf32> {
  %r = fp8gemm.matmul %a, %b scale(%sb, block = [*, 64]) outs(%d) accumulate softmax
     : tensor<2x5x200xi8>, tensor<2x70x200xi8>, tensor<2x1x4xf8E8M0FNU> -> tensor<2x5x70xf32>
  return %r : tensor<2x5x70xf32>
}

func.func @one_scale(%a: tensor<1x64xf8E5M2>, %b: tensor<8x64xf8E4M3FN>, %sb: tensor<1x1xf32>,
                     %d: tensor<1x8xbf16>) -> tensor<1x8xbf16> {
  %r = fp8gemm.matmul %a, %b scale(%sb, block = [*, *]) outs(%d) accumulate batch_invariant
     : tensor<1x64xf8E5M2>, tensor<8x64xf8E4M3FN>, tensor<1x1xf32> -> tensor<1x8xbf16>
  return %r : tensor<1x8xbf16>
}
