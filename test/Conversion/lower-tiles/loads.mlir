// RUN: fp8-opt %s --fp8gemm-lower-tiles | FileCheck %s --implicit-check-not=fp8gemm.async

#schedule = #fp8gemm.schedule<tile = [128, 64], swap = false, math_groups = 2, mma_n = 64, stages = 2,
  cluster = [2, 1], pivot = false, split_k = 1, raster = 4, unroll = 1, overlap = false, store_buffers = 0,
  ctas_per_sm = 1, prefetch = 0, keep_logits = false, evict_first = [false, false],
  hold_stores = false, evict_result = false>
!floats = tensor<?x?xf32>
!tile = !fp8gemm.tile<64x128xf8E4M3FN>

// CHECK-LABEL: @operands
func.func @operands(%x: tensor<?x?xf8E4M3FN>, %t: !floats) {
  %result = fp8gemm.kernel "k" ins(%x : tensor<?x?xf8E4M3FN>) outs(%t : !floats) -> !floats
      attributes {schedule = #schedule} {
  ^bb0(%in: !fp8gemm.matrix<?x?xf8E4M3FN>, %out: !fp8gemm.matrix<?x?xf32>):
    %row = arith.constant 64 : i32
    %k = arith.constant 256 : i32
    %base = fp8gemm.shared.base
    %tile = fp8gemm.shared.view %base : !tile
    fp8gemm.warp_groups math(2) {
    ^bb0(%group: i32):
    } operands {
      // Near the last row, only strips of the tile are loaded.
      // CHECK: scf.for
      // CHECK: fp8gemm.matrix.tensor_map %{{.*}} box[16, 128]
      // CHECK: nvvm.mbarrier.complete_tx
      // CHECK: } else {
      // CHECK: %[[MAP:.*]] = fp8gemm.matrix.tensor_map %{{.*}} box[64, 128]
      // CHECK: nvvm.cp.async.bulk.tensor.shared.cluster.global %{{.*}}, %[[MAP]], %{{.*}}, box[%c256_i32, %c64_i32] l2_cache_hint
      fp8gemm.async.load %in[%row, %k] into %tile signal %base {evict_first}
        : <?x?xf8E4M3FN>, !tile, !llvm.ptr<3>

      // Each CTA loads half of the rows for both.
      // CHECK: %[[MAP:.*]] = fp8gemm.matrix.tensor_map %{{.*}} box[32, 128]
      // CHECK: nvvm.cp.async.bulk.tensor.shared.cluster.global %{{.*}}, %[[MAP]], {{.*}} multicast_mask
      fp8gemm.async.load %in[%row, %k] into %tile signal %base {multicast = 2}
        : <?x?xf8E4M3FN>, !tile, !llvm.ptr<3>

      // And it prefetches that half alone.
      // CHECK: %[[MAP:.*]] = fp8gemm.matrix.tensor_map %{{.*}} box[32, 128]
      // CHECK: nvvm.cp.async.bulk.tensor.prefetch %[[MAP]]
      fp8gemm.async.prefetch %in[%row, %k] as !tile {multicast = 2} : <?x?xf8E4M3FN>
    } scales {
    ^bb0:
    }
  }
  return
}

// CHECK-LABEL: @scales
func.func @scales(%x: tensor<?x?xf8E8M0FNU>, %t: !floats) {
  %result = fp8gemm.kernel "k" ins(%x : tensor<?x?xf8E8M0FNU>) outs(%t : !floats) -> !floats {
  ^bb0(%in: !fp8gemm.matrix<?x?xf8E8M0FNU>, %out: !fp8gemm.matrix<?x?xf32>):
    %c0 = arith.constant 0 : i32
    %base = fp8gemm.shared.base
    %tile = fp8gemm.shared.view %base : <8xf32>

    // Row scales go by TMA as far as they can, and the rest one by one.
    // CHECK: scf.if
    // CHECK: nvvm.mbarrier.expect_tx
    // CHECK: nvvm.cp.async.bulk.shared.cluster.global
    // CHECK: nvvm.cp.async.shared.global %{{.*}}, %{{.*}}, 4
    // CHECK: nvvm.cp.async.mbarrier.arrive {{.*}}noinc
    // CHECK: } else {
    // CHECK: nvvm.mbarrier.arrive %{{.*}}, %c32_i32
    fp8gemm.async.load_scales %out[%c0, %c0] block [1, 128] step 1 into %tile signal %base
      : <?x?xf32>, <8xf32>, !llvm.ptr<3>

    // The byte becomes the exponent of an f32.
    // CHECK: llvm.load {{.*}} : !llvm.ptr<1> -> i8
    // CHECK: arith.shli %{{.*}}, %c23_i32
    // CHECK: llvm.store {{.*}} : f32, !llvm.ptr<3>
    fp8gemm.async.load_scales %in[%c0, %c0] block [1, 32] step 1 into %tile signal %base
      : <?x?xf8E8M0FNU>, <8xf32>, !llvm.ptr<3>

    // Two blocks' scales are loaded once for 16 steps.
    // CHECK: scf.for
    // CHECK: arith.remui %{{.*}}, %c16_i32
    // CHECK: scf.if
    // CHECK: llvm.load {{.*}} : !llvm.ptr<1> -> f32
    // CHECK: nvvm.shfl.sync
    // CHECK-NOT: nvvm.cp.async
    %c128 = arith.constant 128 : i32
    %c4096 = arith.constant 4096 : i32
    %pair = fp8gemm.shared.view %base : <2xf32>
    scf.for %k = %c0 to %c4096 step %c128 : i32 {
      fp8gemm.async.load_scales %out[%c0, %k] block [128, 128] step 128 into %pair signal %base
        : <?x?xf32>, <2xf32>, !llvm.ptr<3>
    }
  }
  return
}
