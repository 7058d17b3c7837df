// RUN: fp8-opt %s --split-input-file --fp8gemm-lower-tile-loop --verify-diagnostics

#schedule = #fp8gemm.schedule<tile = [128, 64], tile_k = 128, swap = false, math_groups = 2, mma_n = 64, stages = 2,
  cluster = [1, 1], pivot = false, split_k = 1, raster = 4, unroll = 1, overlap = false, store_buffers = 0,
  ctas_per_sm = 1, prefetch = 0, keep_logits = false, evict_first = [false, false],
  hold_stores = false, evict_result = false>
!floats = tensor<?x?xf32>

func.func @unknown_to_the_host(%t: !floats) {
  %result = fp8gemm.kernel "k" ins(%t : !floats) outs(%t : !floats) -> !floats attributes {schedule = #schedule} {
  ^bb0(%in: !fp8gemm.matrix<?x?xf32>, %out: !fp8gemm.matrix<?x?xf32>):
    %n = fp8gemm.warp_id
    // expected-error @below {{needs constants or sizes of the kernel's matrices}}
    fp8gemm.for_each_tile in [%n, %n, %n] {
    ^bb0(%row: i32, %column: i32, %begin: i32, %end: i32):
    }
  }
  return
}

// -----

#schedule = #fp8gemm.schedule<tile = [128, 64], tile_k = 128, swap = false, math_groups = 2, mma_n = 64, stages = 2,
  cluster = [1, 1], pivot = false, split_k = 1, raster = 4, unroll = 1, overlap = false, store_buffers = 0,
  ctas_per_sm = 1, prefetch = 0, keep_logits = false, evict_first = [false, false],
  hold_stores = false, evict_result = false>
!floats = tensor<?x?xf32>

func.func @other_groups(%t: !floats) {
  %result = fp8gemm.kernel "k" outs(%t : !floats) -> !floats attributes {schedule = #schedule} {
  ^bb0(%out: !fp8gemm.matrix<?x?xf32>):
    %n = arith.constant 8 : i32
    fp8gemm.for_each_tile in [%n, %n, %n] {
    ^bb0(%row: i32, %column: i32, %begin: i32, %end: i32):
    }
    // expected-error @below {{needs the groups of the kernel's other loops, and with groups along K no K split}}
    fp8gemm.for_each_tile in [%n, %n, %n] groups(%n, masked) {
    ^bb0(%row: i32, %column: i32, %begin: i32, %end: i32, %group: i32, %group_end: i32):
    }
  }
  return
}

// -----

#schedule = #fp8gemm.schedule<tile = [128, 64], tile_k = 128, swap = false, math_groups = 2, mma_n = 64, stages = 2,
  cluster = [1, 1], pivot = false, split_k = 2, raster = 4, unroll = 1, overlap = false, store_buffers = 0,
  ctas_per_sm = 1, prefetch = 0, keep_logits = false, evict_first = [false, false],
  hold_stores = false, evict_result = false>
!floats = tensor<?x?xf32>

func.func @split_groups(%t: !floats, %sizes: tensor<8xi32>) {
  %result = fp8gemm.kernel "k" ins(%sizes : tensor<8xi32>) outs(%t : !floats) -> !floats
      attributes {schedule = #schedule} {
  ^bb0(%counts: !fp8gemm.matrix<8xi32>, %out: !fp8gemm.matrix<?x?xf32>):
    %n = arith.constant 8 : i32
    // expected-error @below {{needs the groups of the kernel's other loops, and with groups along K no K split}}
    fp8gemm.for_each_tile in [%n, %n, %n] groups(%n, along_k %counts : !fp8gemm.matrix<8xi32>) {
    ^bb0(%row: i32, %column: i32, %begin: i32, %end: i32, %group: i32, %group_end: i32):
    }
  }
  return
}

// -----

#schedule = #fp8gemm.schedule<tile = [128, 64], tile_k = 128, swap = false, math_groups = 2, mma_n = 64, stages = 2,
  cluster = [1, 2], pivot = true, split_k = 1, raster = 4, unroll = 1, overlap = false, store_buffers = 0,
  ctas_per_sm = 1, prefetch = 0, keep_logits = false, evict_first = [false, false],
  hold_stores = false, evict_result = false>
!floats = tensor<?x?xf32>

func.func @pivot_without_its_argument(%t: !floats) {
  %result = fp8gemm.kernel "k" outs(%t : !floats) -> !floats attributes {schedule = #schedule} {
  ^bb0(%out: !fp8gemm.matrix<?x?xf32>):
    %n = arith.constant 8 : i32
    // expected-error @below {{needs an i1 argument if the schedule has `pivot`, and else none}}
    fp8gemm.for_each_tile in [%n, %n, %n] groups(%n, masked) {
    ^bb0(%row: i32, %column: i32, %begin: i32, %end: i32, %group: i32, %group_end: i32):
    }
  }
  return
}
