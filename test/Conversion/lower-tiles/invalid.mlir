// RUN: %{with-preamble} %s | fp8-opt --split-input-file --fp8gemm-lower-tiles --verify-diagnostics

func.func @whole_tile(%t: !floats) {
  %result = fp8gemm.kernel "k" ins(%t : !floats) outs(%t : !floats) -> !floats {
  ^bb0(%in: !matrix, %out: !matrix):
    // expected-error @below {{must work on tiles that have a layout: run fp8gemm-split-fragments first}}
    %zero = arith.constant dense<0.0> : tensor<128x64xf32>
  }
  return
}

// -----

func.func @channel(%t: !floats) {
  %result = fp8gemm.kernel "k" ins(%t : !floats) outs(%t : !floats) -> !floats {
  ^bb0(%in: !matrix, %out: !matrix):
    // expected-error @below {{needs fp8gemm-lower-channels to run first}}
    %channel = fp8gemm.channel.create stages 2 : <!fp8_64x128>
  }
  return
}

// -----

func.func @no_roles(%t: tensor<?x?xf32>) {
  %result = fp8gemm.kernel "k" outs(%t : tensor<?x?xf32>) -> tensor<?x?xf32> {
  ^bb0(%out: !matrix):
    %x = arith.constant dense<0.0> : tensor<64x8xf32, #fragment>
    // expected-error @below {{needs fp8gemm-specialize-warps to run first}}
    %whole = fp8gemm.tile.reduce_split_k %x over 2 : (tensor<64x8xf32, #fragment>) -> tensor<64x8xf32, #fragment>
  }
  return
}

// -----

func.func @too_tall(%t: !floats) {
  %result = fp8gemm.kernel "k" outs(%t : !floats) -> !floats {
  ^bb0(%out: !matrix):
    // expected-error @below {{has a tile that its layout does not fill}}
    %zero = arith.constant dense<0.0> : tensor<128x64xf32, #fragment>
  }
  return
}

// -----

func.func @other_layout(%t: !floats) {
  %result = fp8gemm.kernel "k" outs(%t : !floats) -> !floats {
  ^bb0(%out: !matrix):
    %x = arith.constant dense<0.0> : tensor<8x128xf32, #runs_of_8>
    // expected-error @below {{needs the layout of an accumulator}}
    %left = fp8gemm.tile.extract %x[0] : tensor<8x128xf32, #runs_of_8> -> tensor<8x64xf32, #runs_of_8>
  }
  return
}
