// RUN: %{with-preamble} %s | fp8-opt --fp8gemm-lower-warp-channels --allow-unregistered-dialect --verify-diagnostics

func.func @escapes(%t: !floats) {
  %result = fp8gemm.kernel "k" outs(%t : !floats) -> !floats {
  ^bb0(%out: !matrix):
    // expected-error @below {{may be used only by the ops on warp channels}}
    %channels = fp8gemm.warp_channel.create 4 stages 1 bytes 256
    "test.use"(%channels) : (!fp8gemm.warp_channels) -> ()
  }
  return
}
