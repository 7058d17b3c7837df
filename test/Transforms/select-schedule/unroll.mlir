// RUN: fp8-opt %s --fp8gemm-select-schedule | FileCheck %s

!operand = tensor<512x1024xf8E4M3FN>
!result = tensor<512x512xbf16>

// A large tile has no registers for the scales of several unrolled steps, if each has several.
// CHECK-LABEL: @scales_within_a_step
// CHECK: tile = [128, 256]{{.*}} unroll = 8,
// CHECK: tile = [128, 256]{{.*}} unroll = 1,
// CHECK: tile = [128, 64]{{.*}} unroll = 8,
func.func @scales_within_a_step(%a: !operand, %coarse: tensor<512x8xf32>, %fine: tensor<512x16xf32>,
                                %init: !result) {
  %0 = fp8gemm.matmul %a scale(%coarse, block = [1, 128]), %a outs(%init)
       schedule(#fp8gemm.schedule<tile = [128, 256]>) : !operand, tensor<512x8xf32>, !operand -> !result
  %1 = fp8gemm.matmul %a scale(%fine, block = [1, 64]), %a outs(%init)
       schedule(#fp8gemm.schedule<tile = [128, 256]>) : !operand, tensor<512x16xf32>, !operand -> !result
  %2 = fp8gemm.matmul %a scale(%fine, block = [1, 64]), %a outs(%init)
       schedule(#fp8gemm.schedule<tile = [128, 64]>) : !operand, tensor<512x16xf32>, !operand -> !result
  return
}
