// RUN: fp8-opt %s --fp8gemm-lower-tiles | FileCheck %s --implicit-check-not='vector<64x' --implicit-check-not=llvm.store

// Only the lanes at a block's start store its scale, one byte for each of their two rows.
// CHECK: %[[OFFSET:.*]] = arith.remui %{{.*}}, %c64_i32
// CHECK: %[[AT_START:.*]] = arith.cmpi eq, %[[OFFSET]], %c0_i32
// CHECK-NEXT: scf.if %[[AT_START]]
// CHECK: arith.divui %{{.*}}, %c64_i32
// CHECK-COUNT-2: llvm.store {{.*}} : i8, !llvm.ptr<1>

// A thread's four elements are rounded in pairs.
// CHECK-COUNT-2: nvvm.convert.f32x2.to.f8x2 {{.*}}satfinite{{.*}}f8E4M3FN
func.func @result_scale(%t: tensor<?x?xf8E8M0FNU>) {
  %result = fp8gemm.kernel "k" outs(%t : tensor<?x?xf8E8M0FNU>) -> tensor<?x?xf8E8M0FNU> {
  ^bb0(%out: !fp8gemm.matrix<?x?xf8E8M0FNU>):
    %c0 = arith.constant 0 : i32
    %amax = arith.constant dense<3.0> : vector<64x8xf32>
    %scale = fp8gemm.tile.fit_scale %amax for f8E4M3FN : vector<64x8xf32> -> vector<64x8xf8E8M0FNU>
    fp8gemm.tile.store_blocks %scale, %out[%c0, %c0] over columns span 64 : vector<64x8xf8E8M0FNU>, <?x?xf8E8M0FNU>
    %narrow = fp8gemm.tile.narrow %amax, %amax power_of_two : vector<64x8xf32> -> vector<64x8xf8E4M3FN>
  }
  return
}
