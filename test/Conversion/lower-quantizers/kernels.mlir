// RUN: fp8-opt %s --fp8gemm-lower-quantizers | fp8-opt \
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
func.func @tokens(%x: tensor<17x1024xbf16>, %d: tensor<17x1024xf8E4M3FN>, %s: tensor<17x8xf32>) {
  %r:2 = fp8gemm.quantize %x outs(%d scale(%s, block = [1, 128]))
     : tensor<17x1024xbf16> -> tensor<17x1024xf8E4M3FN>, tensor<17x8xf32>
  return
}

// A row that fits one CTA is read once.
// CHECK-LABEL: @rows
// CHECK: fp8gemm.kernel "quantize" {{.*}} grid(%c3
// CHECK: nvvm.griddepcontrol launch_dependents
func.func @rows(%x: tensor<3x16384xbf16>, %d: tensor<3x16384xi8>, %s: tensor<3x1xf32>) {
  %r:2 = fp8gemm.quantize %x outs(%d scale(%s, block = [1, *]))
     : tensor<3x16384xbf16> -> tensor<3x16384xi8>, tensor<3x1xf32>
  return
}

// CHECK-LABEL: @whole_tensor
// CHECK: cf.assert {{.*}} "the data must have as many rows as the source has rows"
// CHECK: %[[SCRATCH:.*]] = fp8gemm.workspace() : tensor<1xf32>
// CHECK: %[[ZEROS:.*]] = fp8gemm.kernel "clear_amaxes" outs(%[[SCRATCH]] :
// CHECK: nvvm.griddepcontrol wait
// CHECK: %[[AMAXS:.*]] = fp8gemm.kernel "find_amaxes" ins(%arg0 : {{.*}}) outs(%[[ZEROS]] :
// CHECK: nvvm.griddepcontrol wait
// CHECK: llvm.atomicrmw umax
// CHECK: fp8gemm.kernel "quantize" ins(%arg0, %[[AMAXS]] :
// CHECK: nvvm.griddepcontrol wait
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
func.func @pack(%d: tensor<?x128xi8>, %s: tensor<?x1xf32>, %init: tensor<?x512xf8E8M0FNU>) {
  %r = fp8gemm.pack_scales %d scale(%s, block = [1, 128]) outs(%init, block = [1, 32], swizzled)
     : tensor<?x128xi8>, tensor<?x1xf32> -> tensor<?x512xf8E8M0FNU>
  return
}
