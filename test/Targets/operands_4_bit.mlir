// Where each family of MMAs has 4-bit weights decoded.

// RUN: fp8-opt %s %{to-roles} | FileCheck %s --check-prefixes=WGMMA,REGISTERS
// RUN: fp8-opt %s --fp8gemm-set-target=target=sm_120a %{to-roles} | FileCheck %s --check-prefixes=SYNC,REGISTERS
// RUN: fp8-opt %s --fp8gemm-set-target=target=sm_100a %{to-roles} | FileCheck %s --check-prefix=TCGEN05

// Decoding multiplies by the scales, so the loop has no promotion.
// WGMMA: #mma = #fp8gemm.mma<wgmma, m = 64, k = 16, a = bf16 in registers, b = bf16 in shared,
// SYNC: #mma = #fp8gemm.mma<mma_sync, m = 16, k = 16, a = bf16 in registers, b = bf16 in registers,
// REGISTERS: fp8gemm.role <"math"
// REGISTERS: %[[WIDE:.*]] = fp8gemm.tile.decode {{.*}} scale({{.*}} span 32 {{.*}} -> tensor<128x128xbf16>
// REGISTERS-NEXT: %[[HALF:.*]] = fp8gemm.tile.extract %[[WIDE]]
// REGISTERS: fp8gemm.tile.mma %[[HALF]],

// TCGEN05: fp8gemm.role <"convert"
// TCGEN05: %[[WIDE:.*]] = fp8gemm.tile.decode
// TCGEN05: fp8gemm.async.write %[[WIDE]]
// TCGEN05: fp8gemm.role <"mma"
func.func @f(%a: tensor<16x512xbf16>, %b: tensor<128x256xi8>, %sb: tensor<128x16xf8E8M0FNU>,
             %init: tensor<16x128xf32>) -> tensor<16x128xf32> {
  %d = fp8gemm.matmul %a, %b as f4E2M1FN scale(%sb, block = [1, 32]) outs(%init)
       schedule(#fp8gemm.schedule<tile = [128, 16], tile_k = 128, stages = 3, unroll = 1>)
     : tensor<16x512xbf16>, tensor<128x256xi8>, tensor<128x16xf8E8M0FNU> -> tensor<16x128xf32>
  return %d : tensor<16x128xf32>
}
