// Arguments of kernels, outside and inside.
!bf16_tensor = tensor<?x?xbf16>
!bf16s = !fp8gemm.matrix<?x?xbf16>
!f32s = !fp8gemm.matrix<?x?xf32>
!fp8s = !fp8gemm.matrix<?x?xf8E4M3FN>

// Tiles in shared and tensor memory.
!fp8_tile = !fp8gemm.tile<64x128xf8E4M3FN, shared<swizzle = 128>>
!tall_tile = !fp8gemm.tile<128x128xf8E4M3FN, shared<swizzle = 128>>
!bf16_tile = !fp8gemm.tile<64x128xbf16, shared<swizzle = 128, panel_rows = 64>>
!fp4_tile = !fp8gemm.tile<64x128xf4E2M1FN, shared<swizzle = 64>>
!stored_scales = !fp8gemm.tile<64x16xf8E8M0FNU, shared<swizzle = 16>>
!scales = !fp8gemm.tile<64xf32, shared>
!words = !fp8gemm.tile<64xi32, shared>
!tmem_tile = !fp8gemm.tile<128x64xf32, tmem>
!channel = !fp8gemm.channel<!fp8_tile>

// Each of 128 threads holds 16 rows of 8 columns.
#patches = #fp8gemm.register_layout<elements = [[0, 1], [0, 2], [0, 4], [1, 0], [2, 0], [4, 0], [8, 0]],
  lanes = [[0, 8], [0, 16], [0, 32], [0, 64], [16, 0]], warps = [[32, 0], [64, 0]], skew = 16>

// Instructions of sm_90a, sm_100a and sm_120a.
#mma = #fp8gemm.mma<wgmma, m = 64, k = 32, a = f8E4M3FN in shared, b = f8E4M3FN in shared,
  accumulator = f32 in registers, narrow = true>
#tmem_mma = #fp8gemm.mma<tcgen05, m = 128, k = 32, a = f8E4M3FN in shared, b = f8E4M3FN in shared,
  accumulator = f32 in tmem>
#scaling_mma = #fp8gemm.mma<mma_sync, m = 16, k = 32, a = f8E4M3FN in registers, b = f8E4M3FN in registers,
  accumulator = f32 in registers, scales = f8E8M0FNU>

func.func private @layer() {
  return
}
