// RUN: fp8-opt %s --fp8gemm-specialize-warps --verify-diagnostics

#schedule = #fp8gemm.schedule<tile = [64, 64], swap = false, math_groups = 1, mma_n = 64, stages = 2,
  cluster = [1, 1], pivot = false, split_k = 1, raster = 1, unroll = 1, overlap = false, store_buffers = 0,
  ctas_per_sm = 1, prefetch = 0, keep_logits = false, evict_first = [false, false],
  hold_stores = false, evict_result = false>
!floats = tensor<?x?xf32>

func.func @branch(%t: !floats) {
  %result = fp8gemm.kernel "k" ins(%t : !floats) outs(%t : !floats) -> !floats attributes {schedule = #schedule} {
  ^bb0(%in: !fp8gemm.matrix<?x?xf32>, %out: !fp8gemm.matrix<?x?xf32>):
    %c64 = arith.constant 64 : i32
    %true = arith.constant true
    fp8gemm.for_each_tile in [%c64, %c64, %c64] {
    ^bb0(%row: i32, %column: i32, %begin: i32, %end: i32):
      // expected-error @below {{cannot be split among roles: only scf.for can}}
      scf.if %true {}
    }
  }
  return
}
