// RUN: fp8-opt %s --fp8gemm-lower-channels --verify-diagnostics

func.func @no_role() {
  %channel = fp8gemm.channel.create stages 2 : <<64xf32>>
  // expected-error @below {{must take a slot and give it back, in the roles of one kernel}}
  %slot, %scales = fp8gemm.channel.wait %channel : <<64xf32>>
  fp8gemm.channel.release %slot
  return
}
