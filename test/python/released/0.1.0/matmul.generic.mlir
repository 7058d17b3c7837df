"builtin.module"() ({
  "func.func"() <{function_type = (tensor<?x256xf8E4M3FN>, tensor<?x2xf32>, tensor<2x16x256xf8E4M3FN>, tensor<2x1x2xf32>, tensor<2xi32>, tensor<2x1x16xf32>, tensor<?x16xf32>) -> tensor<?x16xf32>, sym_name = "matmul"}> ({
  ^bb0(%arg0: tensor<?x256xf8E4M3FN>, %arg1: tensor<?x2xf32>, %arg2: tensor<2x16x256xf8E4M3FN>, %arg3: tensor<2x1x2xf32>, %arg4: tensor<2xi32>, %arg5: tensor<2x1x16xf32>, %arg6: tensor<?x16xf32>):
    %0 = "fp8gemm.matmul"(%arg0, %arg1, %arg2, %arg3, %arg4, %arg5, %arg6) <{a_block = #fp8gemm<block[1, 128]>, b_block = #fp8gemm<block[128, 128]>, grouping = 0 : i32, operandSegmentSizes = array<i32: 1, 0, 1, 1, 0, 1, 1, 1, 1, 0>}> ({
    ^bb0(%arg7: f32, %arg8: f32):
      %1 = "arith.addf"(%arg7, %arg8) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      %2 = "arith.constant"() <{value = 0.000000e+00 : f32}> : () -> f32
      %3 = "arith.maximumf"(%1, %2) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      %4 = "arith.constant"() <{value = 5.000000e-01 : f32}> : () -> f32
      %5 = "arith.mulf"(%3, %4) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "fp8gemm.yield"(%5) : (f32) -> ()
    }) : (tensor<?x256xf8E4M3FN>, tensor<?x2xf32>, tensor<2x16x256xf8E4M3FN>, tensor<2x1x2xf32>, tensor<2xi32>, tensor<2x1x16xf32>, tensor<?x16xf32>) -> tensor<?x16xf32>
    "func.return"(%0) : (tensor<?x16xf32>) -> ()
  }) : () -> ()
}) : () -> ()

