// RUN: fp8-opt %s --fp8gemm-tile-helpers | FileCheck %s --implicit-check-not=fp8gemm.compress
// RUN: fp8-opt %s --fp8gemm-tile-helpers --fp8gemm-lower-tiles \
// RUN:   | FileCheck %s --check-prefix=THREAD --implicit-check-not=launch_dependents \
// RUN:       --implicit-check-not=atomic --implicit-check-not=nvvm.shfl

// A CTA has a warp for each of 8 rows, whose lanes agree on the row's first violation.
// CHECK-LABEL: @checked
// CHECK: fp8gemm.kernel "compress" ins(%arg0 : {{.*}}) outs(%arg1, %arg2, %arg3 : {{.*}}) grid(%c5{{(_[0-9]+)?}})
// CHECK-SAME: threads = 256
// CHECK: %[[METADATA:.*]] = fp8gemm.matrix.metadata_rows
// CHECK: fp8gemm.await_previous_kernel
// CHECK: %[[VIOLATIONS:.*]] = scf.for
// CHECK:   %[[X:.*]] = fp8gemm.tile.read {{.*}} -> tensor<8x256xf8E4M3FN,
// CHECK:   %[[KEPT:.*]], %[[POSITIONS:.*]], %{{.*}} = fp8gemm.tile.compress %[[X]]
// CHECK:   fp8gemm.tile.store %[[KEPT]],
// CHECK:   fp8gemm.tile.store %[[POSITIONS]], %[[METADATA]]
// CHECK: %[[FIRST:.*]] = fp8gemm.tile.reduce umin %[[VIOLATIONS]] block [1, *]
// CHECK: fp8gemm.tile.store_blocks %[[FIRST]]

// THREAD: nvvm.griddepcontrol wait
// THREAD: scf.for
// THREAD-COUNT-8: llvm.load {{.*}} -> i8
// THREAD-COUNT-5: nvvm.shfl.sync bfly
// THREAD: llvm.store {{.*}} : i32
func.func @checked(%x: tensor<33x130xf8E4M3FN>, %d: tensor<33x66xf8E4M3FN>, %m: tensor<5x256xi8>,
                   %v: tensor<33x1xi32>) -> tensor<33x1xi32> {
  %r:3 = fp8gemm.compress %x outs(%d, %m, %v)
     : tensor<33x130xf8E4M3FN> -> tensor<33x66xf8E4M3FN>, tensor<5x256xi8>, tensor<33x1xi32>
  return %r#2 : tensor<33x1xi32>
}

// CHECK-LABEL: @pruned
// CHECK: cf.assert {{.*}} "a size of the source may be at most 1073741824"
// CHECK: cf.assert {{.*}} "the data must have 2 columns for each 4 of the source's"
// CHECK: cf.assert {{.*}} "the metadata must have 128 columns for each 128 of the source's"
// CHECK: fp8gemm.kernel "compress" ins(%arg0 : {{.*}}) outs(%arg1, %arg2 : {{.*}}) grid(%c6{{(_[0-9]+)?}})
func.func @pruned(%x: tensor<3x9x?xi8>, %d: tensor<3x9x?xi8>, %m: tensor<3x2x?xi8>) -> tensor<3x9x?xi8> {
  %r:2 = fp8gemm.compress %x prune outs(%d, %m) : tensor<3x9x?xi8> -> tensor<3x9x?xi8>, tensor<3x2x?xi8>
  return %r#0 : tensor<3x9x?xi8>
}
