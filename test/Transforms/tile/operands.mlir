// RUN: fp8-opt %s --fp8gemm-select-schedule --fp8gemm-tile | FileCheck %s --implicit-check-not=arith.sitofp

#schedule = #fp8gemm.schedule<tile = [64, 64]>
!bytes = tensor<?x?xi8>
!floats = tensor<?x?xf32>

// CHECK-LABEL: @exact
// CHECK: %[[SUM:.*]] = scf.for {{.*}} -> (vector<64x64xi32>)
// CHECK: fp8gemm.tile.store add %[[SUM]]
func.func @exact(%a: !bytes, %init: tensor<?x?xi32>) {
  %d = fp8gemm.matmul %a, %a outs(%init) accumulate schedule(#schedule) : !bytes, !bytes -> tensor<?x?xi32>
  return
}

// The parts of a K split are still exact when they are added.
// CHECK-LABEL: @converted
// CHECK: %[[SUM:.*]] = fp8gemm.tile.reduce_split_k {{.*}} -> vector<64x64xi32>
// CHECK-NEXT: %[[FLOAT:.*]] = arith.sitofp %[[SUM]]
// CHECK-NEXT: fp8gemm.tile.store %[[FLOAT]]
func.func @converted(%a: !bytes, %init: !floats) {
  %d = fp8gemm.matmul %a, %a outs(%init) schedule(#fp8gemm.schedule<tile = [64, 64], split_k = 2>)
     : !bytes, !bytes -> !floats
  return
}

// Scales that change along K need a sum in f32.
// CHECK-LABEL: @promoted
// CHECK: scf.for {{.*}} -> (vector<64x64xf32>)
func.func @promoted(%a: !bytes, %s: !floats, %init: !floats) {
  %d = fp8gemm.matmul %a scale(%s, block = [1, 128]), %a outs(%init) schedule(#schedule)
     : !bytes, !floats, !bytes -> !floats
  return
}

// It is the dense operand that counts K.
// CHECK-LABEL: @sparse
// CHECK: fp8gemm.for_each_tile in[%{{.*}}, %{{.*}}, %c256_i32]
// CHECK: fp8gemm.tile.load {{.*}} sparse(%{{.*}} : !fp8gemm.matrix<?x?xi8>) {{.*}} -> <64x128xf8E5M2, sparse>
// CHECK-NEXT: fp8gemm.tile.load {{.*}} -> <64x128xf8E5M2>
func.func @sparse(%a: tensor<?x128xf8E5M2>, %m: !bytes, %b: tensor<?x256xf8E5M2>, %init: !floats) {
  %d = fp8gemm.matmul %a sparse(%m), %b outs(%init) schedule(#schedule)
     : tensor<?x128xf8E5M2>, !bytes, tensor<?x256xf8E5M2> -> !floats
  return
}
