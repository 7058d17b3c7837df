// RUN: fp8-opt %s --fp8gemm-place-scales --verify-diagnostics

!tile = !fp8gemm.tile<64x128xf8E4M3FN>

func.func @no_loop(%a: !tile, %sum: vector<64x64xf32>, %i: i32) {
  // expected-error @below {{must sum whole tiles from zero in a loop}}
  %next = fp8gemm.tile.scaled_mma %a, %a, %sum at [%i, %i, %i] : !tile, !tile -> vector<64x64xf32>
  return
}
