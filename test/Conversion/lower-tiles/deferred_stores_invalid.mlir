// RUN: fp8-opt %s --fp8gemm-lower-tiles --split-input-file --verify-diagnostics

func.func @no_role(%t: tensor<?x?xf32>) {
  %result = fp8gemm.kernel "k" outs(%t : tensor<?x?xf32>) -> tensor<?x?xf32> {
  ^bb0(%out: !fp8gemm.matrix<?x?xf32>):
    // expected-error @below {{needs TMA, and the kernel's math role}}
    fp8gemm.async.flush_stores
  }
  return
}

// -----

func.func @unlike(%t: tensor<?x?xf32>) {
  %result = fp8gemm.kernel "k" outs(%t : tensor<?x?xf32>) -> tensor<?x?xf32> {
  ^bb0(%out: !fp8gemm.matrix<?x?xf32>):
    %buffer = fp8gemm.shared.base
    fp8gemm.warp_groups math(1) {
    ^bb0(%i: i32):
      %value = arith.constant dense<1.0> : vector<64x32xf32>
      fp8gemm.async.store defer %value, %out[%i, %i] via %buffer : vector<64x32xf32>, <?x?xf32>
      // expected-error @below {{must be like the other deferred stores}}
      fp8gemm.async.store add defer %value, %out[%i, %i] via %buffer : vector<64x32xf32>, <?x?xf32>
    } operands {
    ^bb0:
    } scales {
    ^bb0:
    }
  }
  return
}
