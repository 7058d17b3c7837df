module {
  func.func @matmul(%arg0: tensor<?x256xf8E4M3FN>, %arg1: tensor<?x2xf32>, %arg2: tensor<2x16x256xf8E4M3FN>, %arg3: tensor<2x1x2xf32>, %arg4: tensor<2xi32>, %arg5: tensor<2x1x16xf32>, %arg6: tensor<?x16xf32>) -> tensor<?x16xf32> {
    %result = fp8gemm.matmul %arg0 scale(%arg1, block = [1, 128]), %arg2 scale(%arg3, block = [128, 128]) groups(counts %arg4) ins(%arg5) outs(%arg6) : tensor<?x256xf8E4M3FN>, tensor<?x2xf32>, tensor<2x16x256xf8E4M3FN>, tensor<2x1x2xf32>, tensor<2xi32>, tensor<2x1x16xf32> -> tensor<?x16xf32> epilogue {
    ^bb0(%arg7: f32, %arg8: f32):
      %0 = arith.addf %arg7, %arg8 : f32
      %cst = arith.constant 0.000000e+00 : f32
      %1 = arith.maximumf %0, %cst : f32
      %cst_0 = arith.constant 5.000000e-01 : f32
      %2 = arith.mulf %1, %cst_0 : f32
      fp8gemm.yield %2 : f32
    }
    return %result : tensor<?x16xf32>
  }
}
