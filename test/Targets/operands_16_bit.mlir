// Where each family of MMAs has 8-bit weights converted to 16 bits.

// RUN: fp8-opt %s %{to-roles} | FileCheck %s --check-prefixes=WGMMA,REGISTERS --implicit-check-not=convert
// RUN: fp8-opt %s --fp8gemm-set-target=target=sm_120a %{to-roles} \
// RUN:   | FileCheck %s --check-prefixes=SYNC,REGISTERS --implicit-check-not=convert
// RUN: fp8-opt %s --fp8gemm-set-target=target=sm_100a %{to-roles} | FileCheck %s --check-prefix=TCGEN05
// RUN: fp8-opt %s --emit=ptx | FileCheck %s --check-prefix=WGMMA-PTX
// RUN: fp8-opt %s --target=sm_120a --emit=ptx | FileCheck %s --check-prefix=SYNC-PTX
// RUN: fp8-opt %s --target=sm_100a --emit=ptx | FileCheck %s --check-prefix=TCGEN05-PTX

// The weights become the MMA's first operand, which may come from registers.
// WGMMA: #mma = #fp8gemm.mma<wgmma, m = 64, k = 16, a = bf16 in registers, b = bf16 in shared,
// SYNC: #mma = #fp8gemm.mma<mma_sync, m = 16, k = 16, a = bf16 in registers, b = bf16 in registers,
// REGISTERS: fp8gemm.role <"math"
// REGISTERS: %[[TILES:[^ ]*]]:2 = fp8gemm.channel.wait {{.*}} : <<128x64xf8E4M3FN, {{.*}}, <16x64xbf16,
// REGISTERS: %[[NARROW:.*]] = fp8gemm.tile.to_registers %[[TILES]]#0
// REGISTERS-NEXT: %[[WIDE:.*]] = arith.extf %[[NARROW]] : tensor<128x64xf8E4M3FN> to tensor<128x64xbf16>
// REGISTERS-NEXT: fp8gemm.tile.mma %[[WIDE]], %[[TILES]]#1, %{{.*}} using(#mma)

// A is a list of registers, and not a descriptor.
// WGMMA-PTX: wgmma.mma_async.sync.aligned.m64n16k16.f32.bf16.bf16 {{[{][^}]+[}], *}}{{[{][^}]+[}] ?}},
// SYNC-PTX: mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32

// A role of its own reads one channel, and fills the MMAs' channel together with TMA.
// TCGEN05: #mma = #fp8gemm.mma<tcgen05, m = 128, k = 16, a = bf16 in shared, b = bf16 in shared,
// TCGEN05: %[[WEIGHTS:.*]] = fp8gemm.channel.create stages 3 : <<128x64xf8E4M3FN,
// TCGEN05: %[[OPERANDS:.*]] = fp8gemm.channel.create stages 3 : <{{.*}}<128x64xbf16,
// TCGEN05: fp8gemm.role <"convert", warps = 4
// TCGEN05-DAG: %[[IN:.*]], %[[SOURCE:.*]] = fp8gemm.channel.wait %[[WEIGHTS]]
// TCGEN05-DAG: %[[NARROW:.*]] = fp8gemm.tile.to_registers %[[SOURCE]]
// TCGEN05-DAG: %[[WIDE:.*]] = arith.extf %[[NARROW]]
// TCGEN05-DAG: %[[OUT:.*]], %[[TILES:.*]]:2 = fp8gemm.channel.acquire %[[OPERANDS]]
// TCGEN05: fp8gemm.async.write %[[WIDE]] into %[[TILES]]
// TCGEN05-DAG: fp8gemm.channel.commit %[[OUT]]
// TCGEN05-DAG: fp8gemm.channel.release %[[IN]]
// TCGEN05: fp8gemm.role <"mma"
// TCGEN05: fp8gemm.channel.wait %[[OPERANDS]]
// TCGEN05: fp8gemm.async.accumulate

// TCGEN05-PTX: tcgen05.mma.cta_group::1.kind::f16
func.func @f(%a: tensor<16x256xbf16>, %b: tensor<128x256xf8E4M3FN>, %init: tensor<16x128xf32>) -> tensor<16x128xf32> {
  %d = fp8gemm.matmul %a, %b outs(%init)
       schedule(#fp8gemm.schedule<tile = [128, 16], tile_k = 64, stages = 3, unroll = 1>)
     : tensor<16x256xbf16>, tensor<128x256xf8E4M3FN> -> tensor<16x128xf32>
  return %d : tensor<16x128xf32>
}
