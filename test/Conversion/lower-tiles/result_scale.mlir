// RUN: %{with-preamble} %s | fp8-opt --fp8gemm-lower-tiles | FileCheck %s --implicit-check-not='tensor<64x' --implicit-check-not=llvm.store

// Only a tile at a block's start stores its scale. Two of a row's four lanes take one row each, so one store does.
// CHECK: %[[OFFSET:.*]] = arith.remui %{{.*}}, %c64_i32
// CHECK: %[[AT_START:.*]] = arith.cmpi eq, %[[OFFSET]], %c0_i32
// CHECK: %[[HAS_ROW:.*]] = arith.cmpi ult, %{{.*}}, %c2_i32
// CHECK-NEXT: %[[STORES:.*]] = arith.andi %[[AT_START]], %[[HAS_ROW]]
// CHECK-NEXT: scf.if %[[STORES]]
// CHECK: arith.divui %{{.*}}, %c64_i32
// CHECK: llvm.store {{.*}} : i8, !llvm.ptr<1>

// A thread's four elements are rounded in pairs.
// CHECK-COUNT-2: nvvm.convert.f32x2.to.f8x2 {{.*}}satfinite{{.*}}f8E4M3FN
func.func @result_scale(%t: tensor<?x?xf8E8M0FNU>) {
  %result = fp8gemm.kernel "k" outs(%t : tensor<?x?xf8E8M0FNU>) -> tensor<?x?xf8E8M0FNU> {
  ^bb0(%out: !fp8gemm.matrix<?x?xf8E8M0FNU>):
    %i = fp8gemm.warp_id
    %amax = arith.constant dense<3.0> : tensor<64x8xf32, #fragment>
    %scale = fp8gemm.tile.fit_scale %amax for f8E4M3FN : tensor<64x8xf32, #fragment> -> tensor<64x8xf8E8M0FNU, #fragment>
    fp8gemm.tile.store_blocks %scale, %out[%i, %i] block [1, 64] : tensor<64x8xf8E8M0FNU, #fragment>, <?x?xf8E8M0FNU>
    %narrow = fp8gemm.tile.narrow %amax, %amax power_of_two : tensor<64x8xf32, #fragment> -> tensor<64x8xf8E4M3FN, #fragment>
  }
  return
}
