// One stage takes gathered rows of A by `cp.async`, and B by TMA.

// RUN: fp8-opt %s --fp8gemm-set-target=target=sm_90a --fp8gemm-normalize %{to-tiles} --fp8gemm-tile-helpers -o %t.mlir
// DEFINE: %{roles} = --fp8gemm-select-copies --fp8gemm-specialize-warps
// DEFINE: %{barriers} = %{roles} --fp8gemm-split-fragments --fp8gemm-pipeline --fp8gemm-lower-tile-loop \
// DEFINE:   --fp8gemm-lower-channels
// RUN: fp8-opt %t.mlir %{roles} | FileCheck %s --check-prefix=ROLES --implicit-check-not=async.load
// RUN: fp8-opt %t.mlir %{barriers} | FileCheck %s --implicit-check-not=nvvm.fence.proxy
// RUN: fp8-opt %t.mlir %{barriers} --fp8gemm-lower-tiles --fp8gemm-lower-warp-channels --fp8gemm-lower-roles \
// RUN:   --fp8gemm-allocate-memory --fp8gemm-materialize-abi --fp8gemm-convert-to-nvvm -o %t.nvvm.mlir
// RUN: fp8-opt %t.nvvm.mlir --emit=ptx | FileCheck %s --check-prefix=PTX

// `cp.async` takes a whole warp, and so not the role of the one thread that drives TMA.
// ROLES: %[[CHANNEL:.*]] = fp8gemm.channel.create stages 3
// ROLES: fp8gemm.role <"operands", warps = 1, elected = true>
// ROLES: %[[SLOT:.*]], %[[TILES:.*]]:2 = fp8gemm.channel.acquire %[[CHANNEL]]
// ROLES-NEXT: fp8gemm.async.load {{.*}} into %[[TILES]]#1 signal %[[SLOT]] by tma
// ROLES: fp8gemm.role <"gather", warps = 1>
// ROLES: %[[SLOT:.*]], %[[TILES:.*]]:2 = fp8gemm.channel.acquire %[[CHANNEL]]
// ROLES-NEXT: fp8gemm.async.load {{.*}} into %[[TILES]]#0 signal %[[SLOT]] by cp_async

// A slot is full after two commits and the 32 lanes' copies, and empty after 8 warps' releases.
// CHECK-COUNT-3: nvvm.mbarrier.init %{{.*}}, %c34_i32
// CHECK-COUNT-3: nvvm.mbarrier.init %{{.*}}, %c8_i32

// WGMMA reads through the async proxy, which `cp.async` does not write through.
// CHECK: fp8gemm.role <"math"
// CHECK: nvvm.mbarrier.try_wait
// CHECK: nvvm.fence.proxy
// CHECK: fp8gemm.async.mma

// Only B's bytes are expected.
// CHECK: fp8gemm.role <"operands"
// CHECK: nvvm.mbarrier.arrive.expect_tx %{{.*}}, %c4096_i32
// CHECK: fp8gemm.role <"gather"
// CHECK: nvvm.bar.warp.sync
// CHECK: nvvm.mbarrier.arrive %

// PTX-LABEL: .entry fp8gemm_mixed_matmul
// PTX-DAG: cp.async.bulk.tensor.2d.shared::cluster.global
// PTX-DAG: cp.async.cg.shared.global
// PTX-DAG: cp.async.mbarrier.arrive.noinc
// PTX-DAG: fence.proxy.async
// PTX-DAG: wgmma.mma_async
func.func @mixed(%a: tensor<256x512xf8E4M3FN>, %b: tensor<64x512xf8E4M3FN>,
                 %ids: tensor<256xi32>, %init: tensor<256x64xf32>) -> tensor<256x64xf32> {
  %d = fp8gemm.matmul %a, %b gather(%ids) outs(%init)
       schedule(#fp8gemm.schedule<tile = [128, 32], stages = 3, unroll = 1, store_buffers = 0>)
     : tensor<256x512xf8E4M3FN>, tensor<64x512xf8E4M3FN>, tensor<256xi32> -> tensor<256x64xf32>
  return %d : tensor<256x64xf32>
}
