// RUN: fp8-opt %s --fp8gemm-select-schedule --fp8gemm-swap-operands --fp8gemm-tile \
// RUN:   | FileCheck %s --implicit-check-not=arith.sitofp

#schedule = #fp8gemm.schedule<tile = [64, 64]>
!bytes = tensor<?x?xi8>
!floats = tensor<?x?xf32>

// CHECK-LABEL: @exact
// CHECK: %[[ACCUMULATOR:.*]] = scf.for {{.*}} -> (tensor<64x64xi32>)
// CHECK: fp8gemm.tile.store add %[[ACCUMULATOR]]
func.func @exact(%a: !bytes, %init: tensor<?x?xi32>) {
  %d = fp8gemm.matmul %a, %a outs(%init) accumulate schedule(#schedule) : !bytes, !bytes -> tensor<?x?xi32>
  return
}

// The parts of a K split are still exact when they are added.
// CHECK-LABEL: @converted
// CHECK: %[[ACCUMULATOR:.*]] = fp8gemm.tile.reduce_split_k {{.*}} -> tensor<64x64xi32>
// CHECK-NEXT: %[[FLOAT:.*]] = arith.sitofp %[[ACCUMULATOR]]
// CHECK-NEXT: fp8gemm.tile.store %[[FLOAT]]
func.func @converted(%a: !bytes, %init: !floats) {
  %d = fp8gemm.matmul %a, %a outs(%init) schedule(#fp8gemm.schedule<tile = [64, 64], split_k = 2>)
     : !bytes, !bytes -> !floats
  return
}

// Scales that change along K need an accumulator in f32.
// CHECK-LABEL: @promoted
// CHECK: scf.for {{.*}} -> (tensor<64x64xf32>)
func.func @promoted(%a: !bytes, %s: !floats, %init: !floats) {
  %d = fp8gemm.matmul %a scale(%s, block = [1, 128]), %a outs(%init) schedule(#schedule)
     : !bytes, !floats, !bytes -> !floats
  return
}

// It is the dense operand that counts K.
// CHECK-LABEL: @sparse
// CHECK: fp8gemm.for_each_tile in[%{{.*}}, %{{.*}}, %c256_i32]
// CHECK: fp8gemm.tile.load {{.*}} sparse(%{{.*}} : !fp8gemm.matrix<?x?xi8>) {{.*}} -> <64x128xf8E5M2, shared<swizzle = 64, sparse = true, metadata_swizzle = 128>>
// CHECK-NEXT: fp8gemm.tile.load {{.*}} -> <64x128xf8E5M2, shared<swizzle = 128>>
func.func @sparse(%a: tensor<?x128xf8E5M2>, %m: !bytes, %b: tensor<?x256xf8E5M2>, %init: !floats) {
  %d = fp8gemm.matmul %a sparse(%m), %b outs(%init) schedule(#schedule)
     : tensor<?x128xf8E5M2>, !bytes, tensor<?x256xf8E5M2> -> !floats
  return
}

// The weights are converted in registers. A 16-bit MMA accumulates in f32, even for int8.
// CHECK-LABEL: @widened
// CHECK: scf.for {{.*}} step %c64_i32 {{.*}} -> (tensor<64x64xf32>)
// CHECK: %[[WEIGHTS:.*]] = fp8gemm.tile.load {{.*}} -> <64x64xi8, shared<swizzle = 64>>
// CHECK: %[[NARROW:.*]] = fp8gemm.tile.to_registers %[[WEIGHTS]]
// CHECK-NEXT: %[[WIDE:.*]] = arith.sitofp %[[NARROW]] : tensor<64x64xi8> to tensor<64x64xf16>
// CHECK: fp8gemm.tile.scaled_mma %[[WIDE]],
func.func @widened(%a: tensor<?x?xf16>, %b: !bytes, %init: !floats) {
  %d = fp8gemm.matmul %a, %b outs(%init) schedule(#fp8gemm.schedule<tile = [64, 64], tile_k = 64>)
     : tensor<?x?xf16>, !bytes -> !floats
  return
}

// Rows of 256 bytes take two panels.
// CHECK-LABEL: @both_16_bit
// CHECK-COUNT-2: fp8gemm.tile.load {{.*}} -> <64x128xbf16, shared<swizzle = 128, panel_rows = 64>>
// CHECK-NEXT: fp8gemm.tile.scaled_mma
func.func @both_16_bit(%a: tensor<?x?xbf16>, %init: !floats) {
  %d = fp8gemm.matmul %a, %a outs(%init) schedule(#fp8gemm.schedule<tile = [64, 64], tile_k = 128>)
     : tensor<?x?xbf16>, tensor<?x?xbf16> -> !floats
  return
}
