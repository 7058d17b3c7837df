// RUN: fp8-opt %s --fp8gemm-lower-warp-groups --verify-diagnostics

func.func @no_kernel() {
  // expected-error @below {{must be the only one, directly in a kernel}}
  fp8gemm.warp_groups math(1) {
  ^bb0(%group: i32):
  } operands {
  ^bb0:
  } scales {
  ^bb0:
  }
  return
}
