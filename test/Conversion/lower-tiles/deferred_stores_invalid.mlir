// RUN: %{with-preamble} %s | fp8-opt --fp8gemm-lower-tiles --split-input-file --verify-diagnostics

func.func @no_role(%t: tensor<?x?xf32>) {
  %result = fp8gemm.kernel "k" outs(%t : tensor<?x?xf32>) -> tensor<?x?xf32> {
  ^bb0(%out: !matrix):
    // expected-error @below {{needs TMA, and must stand directly in a role}}
    %queue = fp8gemm.async.queue
    fp8gemm.async.flush_stores %queue
  }
  return
}

// -----

func.func @unlike(%t: tensor<?x?xf32>) {
  %result = fp8gemm.kernel "k" outs(%t : tensor<?x?xf32>) -> tensor<?x?xf32> {
  ^bb0(%out: !matrix):
    %buffer = fp8gemm.shared.base
    fp8gemm.warp_specialize {
      fp8gemm.role <"math", warps = 4> {
        %i = fp8gemm.warp_id
        %queue = fp8gemm.async.queue
        %value = arith.constant dense<1.0> : tensor<64x32xf32, #fragment>
        // expected-error @below {{must be like the other deferred stores}}
        fp8gemm.async.store %value, %out[%i, %i] via %buffer defer %queue : tensor<64x32xf32, #fragment>, <?x?xf32>
        fp8gemm.async.store add %value, %out[%i, %i] via %buffer defer %queue : tensor<64x32xf32, #fragment>, <?x?xf32>
      }
    }
  }
  return
}

// -----

func.func @loads_and_stores(%t: !floats) {
  %result = fp8gemm.kernel "k" outs(%t : !floats) -> !floats {
  ^bb0(%out: !matrix):
    fp8gemm.warp_specialize {
      fp8gemm.role <"math", warps = 4> {
        // expected-error @below {{holds either loads or stores}}
        %queue = fp8gemm.async.queue
        fp8gemm.async.load_inputs %queue
        fp8gemm.async.flush_stores %queue
      }
    }
  }
  return
}
