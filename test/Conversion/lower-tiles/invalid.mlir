// RUN: fp8-opt %s --split-input-file --fp8gemm-lower-tiles --verify-diagnostics

!floats = tensor<?x?xf32>

func.func @whole_tile(%t: !floats) {
  %result = fp8gemm.kernel "k" ins(%t : !floats) outs(%t : !floats) -> !floats {
  ^bb0(%in: !fp8gemm.matrix<?x?xf32>, %out: !fp8gemm.matrix<?x?xf32>):
    // expected-error @below {{must work on fragments: run fp8gemm-split-fragments first}}
    %zero = arith.constant dense<0.0> : vector<128x64xf32>
  }
  return
}

// -----

!floats = tensor<?x?xf32>

func.func @channel(%t: !floats) {
  %result = fp8gemm.kernel "k" ins(%t : !floats) outs(%t : !floats) -> !floats {
  ^bb0(%in: !fp8gemm.matrix<?x?xf32>, %out: !fp8gemm.matrix<?x?xf32>):
    // expected-error @below {{needs fp8gemm-lower-channels to run first}}
    %channel = fp8gemm.channel.create stages 2 : <<64xf32>>
  }
  return
}

// -----

func.func @no_roles(%t: tensor<?x?xf32>) {
  %result = fp8gemm.kernel "k" outs(%t : tensor<?x?xf32>) -> tensor<?x?xf32> {
  ^bb0(%out: !fp8gemm.matrix<?x?xf32>):
    %x = arith.constant dense<0.0> : vector<64x8xf32>
    // expected-error @below {{needs fp8gemm-specialize-warps to run first}}
    %sum = fp8gemm.tile.reduce sum %x over rows span 64 : (vector<64x8xf32>) -> vector<64x8xf32>
  }
  return
}
