// DEFINE: %{lower} = fp8-opt %{to-barriers}
// RUN: %{lower} %s | FileCheck %s --check-prefixes=CHECK,WGMMA --implicit-check-not=nvvm.fence.proxy
// RUN: fp8-opt %s --fp8gemm-set-target=target=sm_120a -o %t.120
// RUN: fp8-opt %s --fp8gemm-set-target=target=sm_89 -o %t.89
// RUN: %{lower} %t.120 | FileCheck %s --check-prefixes=CHECK,LDMATRIX --implicit-check-not=nvvm.fence.proxy
// Without TMA, all is in one proxy.
// RUN: %{lower} %t.89 | FileCheck %s --implicit-check-not=nvvm.fence.proxy

#schedule = #fp8gemm.schedule<tile = [64, 64], unroll = 1, overlap = false>
!operand = tensor<64x1024xf8E4M3FN>
!result = tensor<64x64xf32>

// WGMMA reads its operands through TMA's own proxy, and `ldmatrix` does not.
// CHECK-LABEL: @operands
//    LDMATRIX: fp8gemm.tile.mma
//    LDMATRIX: nvvm.fence.proxy
//    LDMATRIX: nvvm.mbarrier.arrive
func.func @operands(%a: !operand, %b: !operand, %init: !result) -> !result {
  %d = fp8gemm.matmul %a, %b outs(%init) schedule(#schedule) : !operand, !operand -> !result
  return %d : !result
}

// TMA may bring the scales of rows. Their load then fences them, unless the consumers fence anyway.
// CHECK-LABEL: @row_scales
//    LDMATRIX: nvvm.fence.proxy
//       CHECK: fp8gemm.role <"scales"
//       CHECK: nvvm.mbarrier.{{try_wait|test.wait}}
//       WGMMA: fp8gemm.async.load_scales {{.*}} by tma fenced :
//    LDMATRIX: fp8gemm.async.load_scales {{.*}} by tma :
func.func @row_scales(%a: !operand, %sa: tensor<64x8xf32>, %b: !operand, %init: !result) -> !result {
  %d = fp8gemm.matmul %a scale(%sa, block = [1, 128]), %b outs(%init)
       schedule(#fp8gemm.schedule<tile = [128, 64], unroll = 1, overlap = false>)
     : !operand, tensor<64x8xf32>, !operand -> !result
  return %d : !result
}
