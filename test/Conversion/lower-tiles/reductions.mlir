// RUN: fp8-opt %s --fp8gemm-lower-tiles | FileCheck %s --implicit-check-not=nvvm.shfl \
// RUN:   --implicit-check-not=nvvm.barrier --implicit-check-not=shared.alloc

!part = vector<64x8xf32>

// Four lanes hold a row, and a thread has two rows. The parts are combined before the shuffles.
// CHECK-LABEL: @over_columns
// CHECK-COUNT-3: arith.maximumf
// CHECK: nvvm.shfl.sync bfly %{{.*}}, %{{.*}}, %c1_i32
// CHECK: nvvm.shfl.sync bfly %{{.*}}, %{{.*}}, %c2_i32
// CHECK-COUNT-2: nvvm.shfl.sync bfly
func.func @over_columns(%t: tensor<?x?xf32>) {
  %result = fp8gemm.kernel "k" outs(%t : tensor<?x?xf32>) -> tensor<?x?xf32> {
  ^bb0(%out: !fp8gemm.matrix<?x?xf32>):
    fp8gemm.warp_groups math(2) {
    ^bb0(%group: i32):
      %x = fp8gemm.tile.read %out[%group, %group] : <?x?xf32> -> !part
      %amax:2 = fp8gemm.tile.reduce max %x, %x over columns span 16 : (!part, !part) -> (!part, !part)
    } operands {
    ^bb0:
    } scales {
    ^bb0:
    }
  }
  return
}

// Each of 8 warps leaves 8 floats. The first barrier protects what the previous tile left.
// CHECK-LABEL: @over_rows
// CHECK: fp8gemm.shared.alloc 256 align 8
// CHECK: fp8gemm.warp_groups
// CHECK: nvvm.barrier id = %c1_i32{{.*}} number_of_threads = %c256_i32
// CHECK: nvvm.shfl.sync bfly %{{.*}}, %{{.*}}, %c4_i32
// CHECK: nvvm.shfl.sync bfly %{{.*}}, %{{.*}}, %c8_i32
// CHECK: nvvm.shfl.sync bfly %{{.*}}, %{{.*}}, %c16_i32
// CHECK-COUNT-3: nvvm.shfl.sync bfly
// CHECK: llvm.store {{.*}} : vector<2xf32>, !llvm.ptr<3>
// CHECK: nvvm.barrier id = %c1_i32{{.*}} number_of_threads = %c256_i32
// A block of 32 rows is two warps'.
// CHECK-COUNT-2: llvm.load {{.*}} : !llvm.ptr<3> -> vector<2xf32>
// CHECK-NOT: llvm.load
// CHECK-COUNT-2: arith.addf
func.func @over_rows(%t: tensor<?x?xf32>) {
  %result = fp8gemm.kernel "k" outs(%t : tensor<?x?xf32>) -> tensor<?x?xf32> {
  ^bb0(%out: !fp8gemm.matrix<?x?xf32>):
    fp8gemm.warp_groups math(2) {
    ^bb0(%group: i32):
      %x = fp8gemm.tile.read %out[%group, %group] : <?x?xf32> -> !part
      %sum = fp8gemm.tile.reduce sum %x over rows span 32 : (!part) -> !part
    } operands {
    ^bb0:
    } scales {
    ^bb0:
    }
  }
  return
}
