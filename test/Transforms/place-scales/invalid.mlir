// RUN: %{with-preamble} %s | fp8-opt --fp8gemm-place-scales --verify-diagnostics

func.func @no_loop(%a: !fp8_64x128, %accumulator: tensor<64x64xf32>, %i: i32) {
  // expected-error @below {{must sum from zero in a loop}}
  %next = fp8gemm.tile.scaled_mma %a, %a, %accumulator at [%i, %i, %i] using(#wgmma) : !fp8_64x128, !fp8_64x128 -> tensor<64x64xf32>
  return
}
