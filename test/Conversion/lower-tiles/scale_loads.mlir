// RUN: fp8-opt %s %{to-barriers} --fp8gemm-lower-tiles | FileCheck %s --implicit-check-not=fp8gemm.async

#schedule = #fp8gemm.schedule<tile = [64, 256]>
!operand = tensor<?x?xf8E4M3FN>
!floats = tensor<?x?xf32>

// Row scales go by TMA if they can, and only then need a fence. Otherwise each lane copies four.
// CHECK-LABEL: @tma
// CHECK: fp8gemm.role <"scales"
// CHECK-NOT: nvvm.fence.proxy
// CHECK: scf.if
// CHECK: nvvm.fence.proxy
// CHECK: nvvm.mbarrier.expect_tx
// CHECK: nvvm.cp.async.bulk.shared.cluster.global
// CHECK: nvvm.mbarrier.arrive %{{.*}}, %c32_i32
// CHECK: } else {
// CHECK-NOT: {{nvvm.fence.proxy|scf.for}}
// CHECK-COUNT-4: nvvm.cp.async.shared.global %{{.*}}, %{{.*}}, 4
// CHECK: nvvm.cp.async.mbarrier.arrive {{.*}}noinc
func.func @tma(%a: !operand, %s: !floats, %init: !floats) {
  %d = fp8gemm.matmul %a scale(%s, block = [1, 128]), %a outs(%init)
       schedule(#fp8gemm.schedule<tile = [128, 128]>) : !operand, !floats, !operand -> !floats
  return
}

// The byte becomes the exponent of an f32.
// CHECK-LABEL: @registers
// CHECK: fp8gemm.role <"scales"
// CHECK: llvm.load {{.*}} : !llvm.ptr<1> -> i8
// CHECK: arith.shli %{{.*}}, %c23_i32
// CHECK: llvm.store {{.*}} : f32, !llvm.ptr<3>
func.func @registers(%a: !operand, %s: tensor<?x?xf8E8M0FNU>, %init: !floats) {
  %d = fp8gemm.matmul %a scale(%s, block = [1, 32]), %a outs(%init) schedule(#schedule)
     : !operand, tensor<?x?xf8E8M0FNU>, !operand -> !floats
  return
}

// Two blocks' scales are loaded once for 16 steps.
// CHECK-LABEL: @window
// CHECK: fp8gemm.role <"scales"
// CHECK: scf.for
// CHECK: arith.remui %{{.*}}, %c16_i32
// CHECK: scf.if
// CHECK: llvm.load {{.*}} : !llvm.ptr<1> -> f32
// CHECK: nvvm.shfl.sync
// CHECK-NOT: nvvm.cp.async
func.func @window(%a: !operand, %s: !floats, %init: !floats) {
  %d = fp8gemm.matmul %a, %a scale(%s, block = [128, 128]) outs(%init) schedule(#schedule)
     : !operand, !operand, !floats -> !floats
  return
}
