// RUN: %{with-preamble} %s | fp8-opt --split-input-file --fp8gemm-split-fragments --verify-diagnostics

#schedule = #fp8gemm.schedule<tile = [64, 64], tile_k = 128, swap = false, math_groups = 1, mma_n = 64, stages = 2,
  cluster = [1, 1], pivot = false, split_k = 1, raster = 1, unroll = 1, overlap = false, store_buffers = 0,
  ctas_per_sm = 1, prefetch = 0, keep_logits = false, evict_first = [false, false],
  hold_stores = false, evict_result = false>

func.func @other_size(%t: !floats) {
  %result = fp8gemm.kernel "k" ins(%t : !floats) outs(%t : !floats) -> !floats attributes {schedule = #schedule} {
  ^bb0(%in: !matrix, %out: !matrix):
    fp8gemm.warp_specialize {
      fp8gemm.role <"math", warps = 4> {
        // expected-error @below {{must work on tiles of the schedule's size}}
        %zero = arith.constant dense<0.0> : tensor<64x32xf32>
      }
    }
  }
  return
}

// -----

func.func @no_kernel() {
  fp8gemm.warp_specialize {
    // expected-error @below {{must be in a kernel that has a schedule}}
    fp8gemm.role <"math", warps = 4> {
      %zero = arith.constant dense<0.0> : tensor<64x32xf32>
    }
  }
  return
}
