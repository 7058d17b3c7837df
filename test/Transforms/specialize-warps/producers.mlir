// RUN: fp8-opt %s %{to-roles} \
// RUN:   | FileCheck %s --implicit-check-not=load_scales --implicit-check-not=tile.prefetch

!operand = tensor<?x?xf8E4M3FN>
!floats = tensor<?x?xf32>

// The operands' thread asks for the result's tile after its last step, and each kind of scale has a warp.
//      CHECK: fp8gemm.role <"operands"
//      CHECK:   fp8gemm.channel.commit
//      CHECK: }
// CHECK-NEXT: fp8gemm.tile.prefetch
//      CHECK: fp8gemm.role <"scales"
//      CHECK:   fp8gemm.async.load_scales {{.*}} block [1, 128]
//      CHECK: fp8gemm.role <"block_scales"
//      CHECK:   fp8gemm.async.load_scales {{.*}} block [128, 128]
func.func @f(%a: !operand, %s: !floats, %init: !floats) {
  %d = fp8gemm.matmul %a scale(%s, block = [1, 128]), %a scale(%s, block = [128, 128]) outs(%init) accumulate
       schedule(#fp8gemm.schedule<tile = [64, 64]>) : !operand, !floats, !operand, !floats -> !floats
  return
}
