// RUN: %{with-preamble} %s | fp8-opt --fp8gemm-lower-tiles --split-input-file --verify-diagnostics

func.func @unfetched(%t: tensor<?x?xf32>) {
  %result = fp8gemm.kernel "k" outs(%t : tensor<?x?xf32>) -> tensor<?x?xf32> {
  ^bb0(%out: !matrix):
    %buffer = fp8gemm.shared.base
    fp8gemm.warp_specialize {
      fp8gemm.role <"math", warps = 4> {
        %i = fp8gemm.warp_id
        %queue = fp8gemm.async.queue
        // expected-error @below {{must follow an async.load_inputs in its block}}
        %v = fp8gemm.async.read %out[%i, %i] from %queue via %buffer : <?x?xf32> -> tensor<64x32xf32, #fragment>
      }
    }
  }
  return
}

// -----

func.func @too_few_buffers(%t: tensor<?x?xf32>) {
  %result = fp8gemm.kernel "k" outs(%t : tensor<?x?xf32>) -> tensor<?x?xf32> {
  ^bb0(%out: !matrix):
    %buffer = fp8gemm.shared.base
    fp8gemm.warp_specialize {
      fp8gemm.role <"math", warps = 4> {
        %i = fp8gemm.warp_id
        %queue = fp8gemm.async.queue
        fp8gemm.async.load_inputs %queue
        // expected-error @below {{needs 2 buffer(s)}}
        %v = fp8gemm.async.read %out[%i, %i] from %queue via %buffer : <?x?xf32> -> tensor<64x64xf32, #fragment>
      }
    }
  }
  return
}

// -----

func.func @late_place(%t: tensor<?x?xf32>) {
  %result = fp8gemm.kernel "k" outs(%t : tensor<?x?xf32>) -> tensor<?x?xf32> {
  ^bb0(%out: !matrix):
    %buffer = fp8gemm.shared.base
    fp8gemm.warp_specialize {
      fp8gemm.role <"math", warps = 4> {
        %i = fp8gemm.warp_id
        %queue = fp8gemm.async.queue
        // expected-error @below {{needs reads whose places and buffers are known before it}}
        fp8gemm.async.load_inputs %queue
        %j = arith.addi %i, %i : i32
        %v = fp8gemm.async.read %out[%i, %j] from %queue via %buffer : <?x?xf32> -> tensor<64x32xf32, #fragment>
      }
    }
  }
  return
}

// -----

func.func @nothing_to_fetch(%t: tensor<?x?xf32>) {
  %result = fp8gemm.kernel "k" outs(%t : tensor<?x?xf32>) -> tensor<?x?xf32> {
  ^bb0(%out: !matrix):
    %buffer = fp8gemm.shared.base
    fp8gemm.warp_specialize {
      fp8gemm.role <"math", warps = 4> {
        %i = fp8gemm.warp_id
        %queue = fp8gemm.async.queue
        // expected-error @below {{needs reads whose places}}
        fp8gemm.async.load_inputs %queue at %i of %i
      }
    }
  }
  return
}
