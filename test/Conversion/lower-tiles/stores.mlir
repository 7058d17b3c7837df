// RUN: %{with-preamble} %s | fp8-opt --fp8gemm-lower-tiles | FileCheck %s --implicit-check-not='tensor<64x'

!halves = tensor<?x?xbf16>

// CHECK-LABEL: @staged
// CHECK: nvvm.stmatrix
// CHECK: nvvm.fence.proxy
// CHECK: fp8gemm.is_aligned
// CHECK: fp8gemm.matrix.tensor_map %{{.*}} box[16, 16]
// CHECK: nvvm.cp.async.bulk.tensor.global.shared.cta
// The warp itself writes a result that TMA cannot address.
// CHECK: } else {
// CHECK: llvm.store {{.*}} : bf16, !llvm.ptr<1>
// CHECK: nvvm.cp.async.bulk.commit.group
// CHECK: nvvm.cp.async.bulk.wait_group 2 {read}
func.func @staged(%t: !halves) {
  %result = fp8gemm.kernel "k" ins(%t : !halves) outs(%t : !halves) -> !halves {
  ^bb0(%in: !fp8gemm.matrix<?x?xbf16>, %out: !fp8gemm.matrix<?x?xbf16>):
    %c0 = arith.constant 0 : i32
    %buffer = fp8gemm.shared.base
    %value = arith.constant dense<1.0> : tensor<64x16xbf16, #fragment>
    fp8gemm.async.store %value, %out[%c0, %c0] via %buffer : tensor<64x16xbf16, #fragment>, <?x?xbf16>
    fp8gemm.async.await_stores younger 2
  }
  return
}

// CHECK-LABEL: @added
// CHECK: nvvm.cp.async.bulk.tensor.reduce {{.*}}add
// CHECK: } else {
// CHECK: arith.addf
func.func @added(%t: !floats) {
  %result = fp8gemm.kernel "k" ins(%t : !floats) outs(%t : !floats) -> !floats {
  ^bb0(%in: !matrix, %out: !matrix):
    %c0 = arith.constant 0 : i32
    %buffer = fp8gemm.shared.base
    %value = arith.constant dense<1.0> : tensor<64x8xf32, #fragment>
    fp8gemm.async.store add %value, %out[%c0, %c0] via %buffer : tensor<64x8xf32, #fragment>, <?x?xf32>
  }
  return
}

// Reads are clamped to the matrix, and each write is guarded.
// CHECK-LABEL: @direct
// CHECK: arith.minui
// CHECK-COUNT-4: llvm.load {{.*}} : !llvm.ptr<1> -> f32
// CHECK-COUNT-4: scf.if
// CHECK: llvm.store {{.*}} : f32, !llvm.ptr<1>
func.func @direct(%t: !floats) {
  %result = fp8gemm.kernel "k" ins(%t : !floats) outs(%t : !floats) -> !floats {
  ^bb0(%in: !matrix, %out: !matrix):
    %c0 = arith.constant 0 : i32
    %value = fp8gemm.tile.read %in[%c0, %c0] : <?x?xf32> -> tensor<64x8xf32, #fragment>
    fp8gemm.tile.store %value, %out[%c0, %c0] : tensor<64x8xf32, #fragment>, <?x?xf32>
  }
  return
}
