// RUN: fp8-opt %s --fp8gemm-tile-helpers | FileCheck %s --implicit-check-not=fp8gemm.align
// RUN: fp8-opt %s --fp8gemm-tile-helpers --fp8gemm-lower-tiles | FileCheck %s --check-prefix=THREAD

// The lanes run along whichever axis is closer in the source's memory.
// CHECK-DAG: #[[DOWN:.*]] = #fp8gemm.register_layout<{{.*}} lanes = {{\[\[}}1, 0],
// CHECK-DAG: #[[ACROSS:.*]] = #fp8gemm.register_layout<{{.*}} lanes = {{\[\[}}0, 16],

// A CTA copies 32 x 128, so this takes 2 x 3 of them.
// The kernel does not know the sizes, so that operands of any size can share it.
// CHECK: %[[SOURCE:.*]] = tensor.cast %arg0 : {{.*}} to tensor<?x?xf8E4M3FN>
// CHECK: %[[SCRATCH:.*]] = fp8gemm.workspace(%c33{{.*}}, %c300{{.*}}) : tensor<?x?xf8E4M3FN>
// CHECK: %[[COPY:.*]] = fp8gemm.kernel "align" ins(%[[SOURCE]] : {{.*}}) outs(%[[SCRATCH]] : {{.*}}) grid(%c6)
// CHECK-SAME: threads = 256

// The previous kernel may still be reading the workspace.
// CHECK: fp8gemm.await_previous_kernel{{$}}
// CHECK: scf.if
// CHECK-NEXT: %[[TILE:.*]] = fp8gemm.tile.read {{.*}} -> tensor<32x128xf8E4M3FN, #[[DOWN]]>
// CHECK-NEXT: fp8gemm.tile.store %[[TILE]], {{.*}} run 16 {padded}
// CHECK-NEXT: } else {
// CHECK-NEXT: %[[TILE:.*]] = fp8gemm.tile.read {{.*}} -> tensor<32x128xf8E4M3FN, #[[ACROSS]]>
// CHECK-NEXT: fp8gemm.tile.store %[[TILE]], {{.*}} run 16 {padded}
// CHECK: %[[RESULT:.*]] = tensor.cast %[[COPY]]
// CHECK: return %[[RESULT]]

// THREAD: nvvm.griddepcontrol wait
// THREAD: scf.if
// THREAD-COUNT-16: llvm.load {{.*}} -> i8
// THREAD: llvm.store {{.*}} {alignment = 16 : i64}
func.func @copy(%a: tensor<33x300xf8E4M3FN>) -> tensor<33x300xf8E4M3FN> {
  %aligned = fp8gemm.align %a : tensor<33x300xf8E4M3FN>
  return %aligned : tensor<33x300xf8E4M3FN>
}
