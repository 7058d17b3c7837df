func.func @main() {
  %a = arith.constant dense<1.5> : tensor<16x256xf8E4M3FN>
  %b = arith.constant dense<2.0> : tensor<64x256xf8E4M3FN>
  %init = tensor.empty() : tensor<16x64xf32>
  %d = fp8gemm.matmul %a, %b outs(%init)
     : tensor<16x256xf8E4M3FN>, tensor<64x256xf8E4M3FN> -> tensor<16x64xf32>

  %row = arith.constant 15 : index
  %column = arith.constant 63 : index
  %last = tensor.extract %d[%row, %column] : tensor<16x64xf32>
  %expected = arith.constant 768.0 : f32
  %right = arith.cmpf oeq, %last, %expected : f32
  cf.assert %right, "256 products of 1.5 and 2 must sum to 768"
  return
}
