// What `%{with-preamble}` puts before each part of a test.
#fragment = #fp8gemm.register_layout<elements = [[0, 1], [8, 0]], lanes = [[0, 2], [0, 4], [1, 0], [2, 0], [4, 0]],
  warps = [[16, 0], [32, 0]]>
#runs_of_8 = #fp8gemm.register_layout<elements = [[0, 1], [0, 2], [0, 4]],
  lanes = [[0, 8], [0, 16], [0, 32], [1, 0], [2, 0]], warps = [[4, 0]]>
#wgmma = #fp8gemm.mma<wgmma, m = 64, k = 32, a = f8E4M3FN in shared, b = f8E4M3FN in shared,
  accumulator = f32 in registers, narrow = true>
#wgmma_i8 = #fp8gemm.mma<wgmma, m = 64, k = 32, a = i8 in shared, b = i8 in shared, accumulator = i32 in registers>
#wgmma_sparse = #fp8gemm.mma<wgmma, m = 64, k = 64, a = i8 in shared, b = i8 in shared,
  accumulator = i32 in registers, sparse = true>
#tcgen05 = #fp8gemm.mma<tcgen05, m = 128, k = 32, a = f8E4M3FN in shared, b = f8E4M3FN in shared,
  accumulator = f32 in tmem>
!fp8_64x128 = !fp8gemm.tile<64x128xf8E4M3FN, shared<swizzle = 128>>
!fp8_128x128 = !fp8gemm.tile<128x128xf8E4M3FN, shared<swizzle = 128>>
!i8_64x128 = !fp8gemm.tile<64x128xi8, shared<swizzle = 128>>
!sparse_64x128 = !fp8gemm.tile<64x128xi8, shared<swizzle = 64, sparse = true>>
!floats = tensor<?x?xf32>
!matrix = !fp8gemm.matrix<?x?xf32>
