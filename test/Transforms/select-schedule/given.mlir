// RUN: fp8-opt %s --fp8gemm-select-schedule | FileCheck %s --implicit-check-not=fp8gemm.dispatch

!operand = tensor<?x?xf8E4M3FN>
!result = tensor<?x?xbf16>

// What is given stays, and serves every M. The rest is filled in.
// CHECK-LABEL: @partial
// CHECK: tile = [128, 64], tile_k = 128, swap = false
// CHECK-SAME: mma_n = 32, stages = 3, cluster = [2, 1], pivot = false, split_k = 1, raster = 5, unroll = {{[0-9]+}}
func.func @partial(%a: !operand, %init: !result) {
  %d = fp8gemm.matmul %a, %a outs(%init)
       schedule(#fp8gemm.schedule<tile = [128, 64], mma_n = 32, stages = 3, cluster = [2, 1], raster = 5>)
     : !operand, !operand -> !result
  return
}

// An MMA has 64 rows, so only a taller tile has work for a second group.
// CHECK-LABEL: @math_groups
func.func @math_groups(%a: !operand, %init: !result) {
  // CHECK: tile = [64, 64], {{.*}}math_groups = 1
  %one = fp8gemm.matmul %a, %a outs(%init) schedule(#fp8gemm.schedule<tile = [64, 64]>)
       : !operand, !operand -> !result
  // CHECK: tile = [128, 64], {{.*}}math_groups = 2
  %two = fp8gemm.matmul %a, %a outs(%init) schedule(#fp8gemm.schedule<tile = [128, 64]>)
       : !operand, !operand -> !result
  // CHECK: tile = [256, 64], {{.*}}math_groups = 2
  %tall = fp8gemm.matmul %a, %a outs(%init) schedule(#fp8gemm.schedule<tile = [256, 64]>)
        : !operand, !operand -> !result
  // CHECK: tile = [192, 64], {{.*}}math_groups = 3
  %three = fp8gemm.matmul %a, %a outs(%init) schedule(#fp8gemm.schedule<tile = [192, 64], math_groups = 3>)
         : !operand, !operand -> !result
  return
}
