// RUN: fp8-opt %s --split-input-file --fp8gemm-split-fragments --verify-diagnostics

#schedule = #fp8gemm.schedule<tile = [64, 64], swap = false, math_groups = 1, mma_n = 64, stages = 2,
  cluster = [1, 1], pivot = false, split_k = 1, raster = 1, unroll = 1, overlap = false, store_buffers = 0,
  ctas_per_sm = 1, prefetch = 0, keep_logits = false, evict_first = [false, false],
  hold_stores = false, evict_result = false>
!floats = tensor<?x?xf32>

func.func @other_size(%t: !floats) {
  %result = fp8gemm.kernel "k" ins(%t : !floats) outs(%t : !floats) -> !floats attributes {schedule = #schedule} {
  ^bb0(%in: !fp8gemm.matrix<?x?xf32>, %out: !fp8gemm.matrix<?x?xf32>):
    fp8gemm.warp_groups math(1) {
    ^bb0(%group: i32):
      // expected-error @below {{must work on tiles of the schedule's size}}
      %zero = arith.constant dense<0.0> : vector<64x32xf32>
    } operands {
    ^bb0:
    } scales {
    ^bb0:
    }
  }
  return
}

// -----

func.func @no_kernel() {
  // expected-error @below {{must be in a kernel that has a schedule}}
  fp8gemm.warp_groups math(1) {
  ^bb0(%group: i32):
  } operands {
  ^bb0:
  } scales {
  ^bb0:
  }
  return
}
