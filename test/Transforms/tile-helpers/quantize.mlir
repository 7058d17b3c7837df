// RUN: fp8-opt %s --fp8gemm-tile-helpers | fp8-opt | FileCheck %s --check-prefix=TILES
// RUN: fp8-opt %s --fp8gemm-tile-helpers --fp8gemm-lower-tile-loop --fp8gemm-lower-tiles | fp8-opt \
// RUN:   | FileCheck %s --implicit-check-not=launch_dependents --implicit-check-not=fp8gemm.kernel

// A CTA takes 8 x 512. Only a kernel that makes activations releases the next one.
// CHECK-LABEL: @tokens
// CHECK: fp8gemm.kernel "quantize" ins(%arg0 : {{.*}}) outs(%arg1, %arg2 : {{.*}}) grid(%c6{{.*}}threads = 128
// CHECK-NOT: llvm.load
// CHECK: nvvm.griddepcontrol wait
// CHECK: nvvm.griddepcontrol launch_dependents
// CHECK-COUNT-4: llvm.load {{.*}} {alignment = 16 : i64} : !llvm.ptr<1> -> vector<4xi32>
// CHECK-NOT: nvvm.barrier
// CHECK-COUNT-4: llvm.store {{.*}} {alignment = 8 : i64} : i64

// TILES-LABEL: @tokens
// TILES: fp8gemm.cta_id
// TILES: fp8gemm.await_previous_kernel release_next
// TILES: %[[X:.*]] = fp8gemm.tile.read {{.*}} run 8 along columns {{.*}} -> tensor<8x512xbf16, #layout>
// TILES: %[[WIDE:.*]] = arith.extf %[[X]]
// TILES: %[[MAGNITUDE:.*]] = math.absf %[[WIDE]]
// TILES: %[[AMAX:.*]] = fp8gemm.tile.reduce max %[[MAGNITUDE]] block [1, 128]
// TILES: %[[SCALE:.*]] = fp8gemm.tile.fit_scale %[[AMAX]] for f8E4M3FN
// TILES: %[[DATA:.*]] = fp8gemm.tile.narrow %[[WIDE]], %[[AMAX]]
// TILES: fp8gemm.tile.store %[[DATA]], {{.*}} run 8
// TILES: fp8gemm.tile.store_blocks %[[SCALE]], {{.*}} block [1, 128]
func.func @tokens(%x: tensor<17x1024xbf16>, %d: tensor<17x1024xf8E4M3FN>, %s: tensor<17x8xf32>) {
  %r:2 = fp8gemm.quantize %x outs(%d scale(%s, block = [1, 128]))
     : tensor<17x1024xbf16> -> tensor<17x1024xf8E4M3FN>, tensor<17x8xf32>
  return
}

// A row that fits one CTA is read once.
// CHECK-LABEL: @rows
// CHECK: fp8gemm.kernel "quantize" {{.*}} grid(%c3
// CHECK: nvvm.griddepcontrol launch_dependents

// TILES-LABEL: @rows
// TILES: fp8gemm.tile.read {{.*}} -> tensor<1x16384xbf16,
// TILES: fp8gemm.tile.reduce max %{{.*}} block [1, *]
// TILES-NOT: fp8gemm.tile.read
func.func @rows(%x: tensor<3x16384xbf16>, %d: tensor<3x16384xi8>, %s: tensor<3x1xf32>) {
  %r:2 = fp8gemm.quantize %x outs(%d scale(%s, block = [1, *]))
     : tensor<3x16384xbf16> -> tensor<3x16384xi8>, tensor<3x1xf32>
  return
}

// CHECK-LABEL: @whole_tensor
// CHECK: cf.assert {{.*}} "the data must have as many rows as the source has rows"
// CHECK: %[[SCRATCH:.*]] = fp8gemm.workspace() : tensor<1x1xf32>
// CHECK: %[[ZEROS:.*]] = fp8gemm.kernel "clear_amaxes" outs(%[[SCRATCH]] :
// CHECK: nvvm.griddepcontrol wait
// CHECK: %[[AMAXES:.*]] = fp8gemm.kernel "find_amaxes" ins(%arg0 : {{.*}}) outs(%[[ZEROS]] :
// CHECK: nvvm.griddepcontrol wait
// CHECK: llvm.atomicrmw umax
// CHECK: fp8gemm.kernel "quantize" ins(%arg0, %[[AMAXES]] :
// CHECK: nvvm.griddepcontrol wait

// TILES-LABEL: @whole_tensor
// TILES: fp8gemm.kernel "find_amaxes"
// TILES: %[[AMAX:.*]] = fp8gemm.tile.reduce max %{{.*}} block [*, *]
// TILES: fp8gemm.tile.store_blocks max %[[AMAX]]
// TILES: fp8gemm.kernel "quantize"
// TILES: %[[AMAX:.*]] = fp8gemm.tile.read_blocks
// TILES: fp8gemm.tile.narrow %{{.*}}, %[[AMAX]]
func.func @whole_tensor(%x: tensor<?x64xbf16>, %d: tensor<?x64xi8>, %s: tensor<1x1xf32>) {
  %r:2 = fp8gemm.quantize %x outs(%d scale(%s, block = [*, *]))
     : tensor<?x64xbf16> -> tensor<?x64xi8>, tensor<1x1xf32>
  return
}

// CHECK-LABEL: @groups
// CHECK: cf.assert {{.*}} "with groups, K must be a multiple of 128"
// CHECK: cf.assert {{.*}} "there may be at most 4096 groups"
// CHECK: cf.assert {{.*}} "for M rows in G groups, K must be at least
// CHECK: %[[PLAN:.*]]:2 = fp8gemm.kernel "plan_groups"
// CHECK-NOT: llvm.load
// CHECK: nvvm.griddepcontrol wait
// CHECK: fp8gemm.kernel "quantize" ins(%arg0, %[[PLAN]]#0 :
// CHECK-NOT: llvm.load
// CHECK: nvvm.griddepcontrol wait
// CHECK: return %[[PLAN]]#1

// TILES-LABEL: @groups
// TILES: %[[WINDOWS:.*]], %{{.*}} = fp8gemm.plan_groups %arg0 groups(ends %arg1)
// TILES: fp8gemm.kernel "quantize" ins(%arg0, %[[WINDOWS]] :
// TILES: %[[TURNED:.*]] = fp8gemm.matrix.transpose
// TILES: %[[FIRST:.*]] = fp8gemm.matrix.read
// TILES: %[[OWN:.*]] = fp8gemm.matrix.clip %[[TURNED]] columns
// TILES: fp8gemm.tile.read %[[OWN]][%{{.*}}, %[[FIRST]]] run 8 along rows
func.func @groups(%x: tensor<?x8xf16>, %g: tensor<?xi64>, %d: tensor<8x?xi8>, %s: tensor<8x?xf32>,
                  %p: tensor<?xi32>) -> tensor<?xi32> {
  %r:3 = fp8gemm.quantize %x transpose groups(ends %g) outs(%d scale(%s, block = [1, 128]), %p)
     : tensor<?x8xf16>, tensor<?xi64> -> tensor<8x?xi8>, tensor<8x?xf32>, tensor<?xi32>
  return %r#2 : tensor<?xi32>
}

// CHECK-LABEL: @stack
// CHECK: cf.assert {{.*}} "the sources must have the same sizes"
// CHECK: fp8gemm.kernel "quantize" ins(%arg0, %arg1 :
// CHECK: nvvm.griddepcontrol wait

// TILES-LABEL: @stack
// TILES: %[[SOURCE:.*]] = fp8gemm.matrix.select %[[INDEX:.*]] of
// TILES: fp8gemm.tile.read %[[SOURCE]]
// TILES-COUNT-2: fp8gemm.matrix.group %{{.*}}[%[[INDEX]]]
func.func @stack(%x: tensor<?x8xf32>, %y: tensor<?x8xf32>, %d: tensor<2x?x8xi8>, %s: tensor<2x?x1xf32>) {
  %r:2 = fp8gemm.quantize %x, %y outs(%d scale(%s, block = [1, 128]))
     : tensor<?x8xf32> -> tensor<2x?x8xi8>, tensor<2x?x1xf32>
  return
}

// CHECK-LABEL: @pack
// CHECK: cf.assert {{.*}} "the resulting scale must have 1 row for each 128 of the data's"
// CHECK: fp8gemm.kernel "pack_scales"
// CHECK-NOT: llvm.load
// CHECK: nvvm.griddepcontrol wait
// CHECK: llvm.store {{.*}} : i8

// TILES-LABEL: @pack
// TILES: %[[VIEW:.*]] = fp8gemm.matrix.unpack %{{.*}} swizzled
// TILES: fp8gemm.tile.read_blocks {{.*}} block [1, 4]
// TILES: fp8gemm.tile.store %{{.*}}, %[[VIEW]]
func.func @pack(%d: tensor<?x128xi8>, %s: tensor<?x1xf32>, %init: tensor<?x512xf8E8M0FNU>) {
  %r = fp8gemm.pack_scales %d scale(%s, block = [1, 128]) outs(%init, block = [1, 32], swizzled)
     : tensor<?x128xi8>, tensor<?x1xf32> -> tensor<?x512xf8E8M0FNU>
  return
}
