// RUN: fp8-opt %s --fp8gemm-convert-to-nvvm | FileCheck %s --implicit-check-not=scf. --implicit-check-not=arith.

// The schedule alone decides what is unrolled.
// CHECK: #llvm.loop_unroll<disable = true>

// Code outside the kernels is not ours to convert.
// CHECK-LABEL: func.func @host
// CHECK-NEXT: arith.addi
func.func @host(%i: i32) -> i32 {
  %twice = arith.addi %i, %i : i32
  return %twice : i32
}

// CHECK-LABEL: llvm.func @kernel
// CHECK: llvm.cond_br
// CHECK: llvm.mul
// CHECK: nvvm.wgmma.fence.aligned
// CHECK: llvm.br {{.*}}loop_annotation
module @fp8gemm_kernels {
  llvm.func @kernel(%n: i32, %out: !llvm.ptr<1>) attributes {nvvm.kernel} {
    %c1 = arith.constant 1 : i32
    scf.for %i = %c1 to %n step %c1 : i32 {
      %square = arith.muli %i, %i : i32
      llvm.store %square, %out : i32, !llvm.ptr<1>
      nvvm.wgmma.fence.aligned
    }
    llvm.return
  }
}
