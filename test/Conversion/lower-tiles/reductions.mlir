// RUN: %{with-preamble} %s | fp8-opt --fp8gemm-lower-tiles | FileCheck %s --implicit-check-not=nvvm.shfl \
// RUN:   --implicit-check-not=nvvm.barrier --implicit-check-not=shared.alloc

!part = tensor<64x8xf32, #fragment>

// Four lanes hold a row, and a thread has two rows. The parts are combined before the shuffles.
// CHECK-LABEL: @over_columns
// CHECK-COUNT-3: arith.maximumf
// CHECK: nvvm.shfl.sync bfly %{{.*}}, %{{.*}}, %c1_i32
// CHECK: nvvm.shfl.sync bfly %{{.*}}, %{{.*}}, %c2_i32
// CHECK-COUNT-2: nvvm.shfl.sync bfly
func.func @over_columns(%t: tensor<?x?xf32>) {
  %result = fp8gemm.kernel "k" outs(%t : tensor<?x?xf32>) -> tensor<?x?xf32> {
  ^bb0(%out: !matrix):
    fp8gemm.warp_specialize {
      fp8gemm.role <"math", warps = 8> {
        %group = fp8gemm.warp_id
        %x = fp8gemm.tile.read %out[%group, %group] : <?x?xf32> -> !part
        %amax:2 = fp8gemm.tile.reduce max %x, %x block [1, 16] : (!part, !part) -> (!part, !part)
      }
    }
  }
  return
}

// Each of 8 warps leaves 8 floats. The first barrier protects what the previous tile left.
// CHECK-LABEL: @over_rows
// CHECK: fp8gemm.shared.alloc 256 align 8
// CHECK: fp8gemm.warp_specialize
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
  ^bb0(%out: !matrix):
    fp8gemm.warp_specialize {
      fp8gemm.role <"math", warps = 8> {
        %group = fp8gemm.warp_id
        %x = fp8gemm.tile.read %out[%group, %group] : <?x?xf32> -> !part
        %sum = fp8gemm.tile.reduce sum %x block [32, 1] : (!part) -> !part
      }
    }
  }
  return
}
