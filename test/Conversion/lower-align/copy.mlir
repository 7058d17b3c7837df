// RUN: fp8-opt %s --fp8gemm-lower-align | FileCheck %s --implicit-check-not=fp8gemm.align

// A CTA copies 32 x 128, so this takes 2 x 3 of them.
// CHECK: %[[SCRATCH:.*]] = fp8gemm.workspace() : tensor<33x300xf8E4M3FN>
// CHECK: %[[COPY:.*]] = fp8gemm.kernel "align" ins(%arg0 : {{.*}}) outs(%[[SCRATCH]] : {{.*}}) grid(%c6)
// CHECK-SAME: threads = 256

// The previous kernel may still be reading the workspace.
// CHECK: nvvm.griddepcontrol wait
// CHECK: scf.if
// CHECK-COUNT-16: llvm.load {{.*}} -> i8
// CHECK: llvm.store {{.*}} : vector<16xi8>
// CHECK: return %[[COPY]]
func.func @copy(%a: tensor<33x300xf8E4M3FN>) -> tensor<33x300xf8E4M3FN> {
  %aligned = fp8gemm.align %a : tensor<33x300xf8E4M3FN>
  return %aligned : tensor<33x300xf8E4M3FN>
}
