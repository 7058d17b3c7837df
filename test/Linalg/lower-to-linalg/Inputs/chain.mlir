// Ops that lower to calls feed one that does not, and one takes a value twice.
func.func @chain(%x: tensor<?x256xbf16>, %q: tensor<?x256xf8E4M3FN>, %s: tensor<?x2xf32>,
                 %b: tensor<8x256xf8E4M3FN>, %d: tensor<?x8xf32>) -> tensor<?x8xf32> {
  %a, %sa = fp8gemm.quantize %x outs(%q scale(%s, block = [1, 128]))
     : tensor<?x256xbf16> -> tensor<?x256xf8E4M3FN>, tensor<?x2xf32>
  %r = fp8gemm.matmul %a scale(%sa, block = [1, 128]), %b outs(%d)
     : tensor<?x256xf8E4M3FN>, tensor<?x2xf32>, tensor<8x256xf8E4M3FN> -> tensor<?x8xf32>
  return %r : tensor<?x8xf32>
}

module @nested {
  func.func @twice(%a: tensor<2x8x64xi8>, %rows: tensor<2xi32>, %d: tensor<2x8x8xi32>)
      -> tensor<2x8x8xi32> {
    %r = fp8gemm.matmul %a, %a groups(masked %rows) outs(%d)
       : tensor<2x8x64xi8>, tensor<2x8x64xi8>, tensor<2xi32> -> tensor<2x8x8xi32>
    return %r : tensor<2x8x8xi32>
  }
}
