// Per-tensor scales need nothing from the main loop, but the tensor cores' accumulator is narrow. So each
// 128 of K is added in f32, unless the op asks for fast accumulation.

// RUN: fp8-opt %s --emit=ptx -o /dev/null --mlir-print-ir-after=fp8gemm-place-scales 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not=tile.promote

!operand = tensor<64x4096xf8E4M3FN>
!scale = tensor<1x1xf32>
!result = tensor<64x64xf32>
#schedule = #fp8gemm.schedule<tile = [64, 64]>

// CHECK-LABEL: @promoted
// CHECK: scf.for {{.*}} step %c128_i32 iter_args(%[[ACCUMULATOR:.*]] = %
// CHECK: %[[PARTIAL:.*]] = fp8gemm.tile.mma %{{[0-9]+}}, %{{[0-9]+}} using(#mma) : !fp8gemm.tile<64x128xf8E4M3FN, shared<swizzle = 128>>, <64x128xf8E4M3FN, shared<swizzle = 128>>
// CHECK-NEXT: %[[NEXT:.*]] = fp8gemm.tile.promote %[[ACCUMULATOR]], %[[PARTIAL]] : tensor<64x64xf32>
// CHECK-NEXT: scf.yield %[[NEXT]]
func.func @promoted(%a: !operand, %s: !scale, %init: !result) -> !result {
  %d = fp8gemm.matmul %a scale(%s, block = [*, *]), %a scale(%s, block = [*, *]) outs(%init)
       schedule(#schedule) : !operand, !scale, !operand, !scale -> !result
  return %d : !result
}

// CHECK-LABEL: @fast
// CHECK: scf.for {{.*}} iter_args(%[[ACCUMULATOR:.*]] = %
// CHECK: %[[NEXT:.*]] = fp8gemm.tile.mma %{{[0-9]+}}, %{{[0-9]+}}, %[[ACCUMULATOR]] using(#mma) :
// CHECK-NEXT: scf.yield %[[NEXT]]
func.func @fast(%a: !operand, %s: !scale, %init: !result) -> !result {
  %d = fp8gemm.matmul %a scale(%s, block = [*, *]), %a scale(%s, block = [*, *]) outs(%init)
       fast_accumulation schedule(#schedule) : !operand, !scale, !operand, !scale -> !result
  return %d : !result
}
