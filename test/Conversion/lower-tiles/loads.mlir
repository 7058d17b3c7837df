// RUN: %{with-preamble} %s | fp8-opt --fp8gemm-lower-tiles | FileCheck %s --implicit-check-not=fp8gemm.async

#schedule = #fp8gemm.schedule<tile = [128, 64], tile_k = 128, swap = false, math_groups = 2, mma_n = 64, stages = 2,
  cluster = [2, 1], pivot = false, split_k = 1, raster = 4, unroll = 1, overlap = false, store_buffers = 0,
  ctas_per_sm = 1, prefetch = 0, keep_logits = false, evict_first = [false, false],
  hold_stores = false, evict_result = false>

// CHECK-LABEL: @operands
func.func @operands(%x: tensor<?x?xf8E4M3FN>, %t: !floats) {
  %result = fp8gemm.kernel "k" ins(%x : tensor<?x?xf8E4M3FN>) outs(%t : !floats) -> !floats
      attributes {schedule = #schedule} {
  ^bb0(%in: !fp8gemm.matrix<?x?xf8E4M3FN>, %out: !matrix):
    %row = arith.constant 64 : i32
    %k = arith.constant 256 : i32
    %base = fp8gemm.shared.base
    %tile = fp8gemm.shared.view %base : !fp8_64x128
    fp8gemm.warp_specialize {
      fp8gemm.role <"math", warps = 8> {
      }
      fp8gemm.role <"operands", warps = 1, elected = true> {
        // Near the last row, only strips of the tile are loaded.
        // CHECK: fp8gemm.matrix.tensor_map %{{.*}} box[32, 128]
        // CHECK: scf.for
        // CHECK: fp8gemm.matrix.tensor_map %{{.*}} box[16, 128]
        // CHECK: nvvm.mbarrier.complete_tx
        // CHECK: } else {
        // CHECK: %[[MAP:.*]] = fp8gemm.matrix.tensor_map %{{.*}} box[64, 128]
        // CHECK: nvvm.cp.async.bulk.tensor.shared.cluster.global %{{.*}}, %[[MAP]], %{{.*}}, box[%c256_i32, %c64_i32] l2_cache_hint
        fp8gemm.async.load %in[%row, %k] into %tile signal %base by tma {evict_first, in_strips}
          : <?x?xf8E4M3FN>, !fp8_64x128, !llvm.ptr<3>

        // Each CTA loads half of the rows for both.
        // CHECK: %[[MAP:.*]] = fp8gemm.matrix.tensor_map %{{.*}} box[32, 128]
        // CHECK: nvvm.cp.async.bulk.tensor.shared.cluster.global %{{.*}}, %[[MAP]], {{.*}} multicast_mask
        fp8gemm.async.load %in[%row, %k] into %tile signal %base by tma {multicast = 2}
          : <?x?xf8E4M3FN>, !fp8_64x128, !llvm.ptr<3>

        // And it prefetches that half alone.
        // CHECK: %[[MAP:.*]] = fp8gemm.matrix.tensor_map %{{.*}} box[32, 128]
        // CHECK: nvvm.cp.async.bulk.tensor.prefetch %[[MAP]]
        fp8gemm.async.prefetch %in[%row, %k] as !fp8_64x128 {multicast = 2} : <?x?xf8E4M3FN>
      }
    }
  }
  return
}
