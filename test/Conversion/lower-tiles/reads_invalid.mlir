// RUN: fp8-opt %s --fp8gemm-lower-tiles --split-input-file --verify-diagnostics

func.func @unfetched(%t: tensor<?x?xf32>) {
  %result = fp8gemm.kernel "k" outs(%t : tensor<?x?xf32>) -> tensor<?x?xf32> {
  ^bb0(%out: !fp8gemm.matrix<?x?xf32>):
    %buffer = fp8gemm.shared.base
    fp8gemm.warp_groups math(1) {
    ^bb0(%i: i32):
      // expected-error @below {{must follow an async.load_inputs in its block}}
      %v = fp8gemm.async.read %out[%i, %i] via %buffer : <?x?xf32> -> vector<64x32xf32>
    } operands {
    ^bb0:
    } scales {
    ^bb0:
    }
  }
  return
}

// -----

func.func @too_few_buffers(%t: tensor<?x?xf32>) {
  %result = fp8gemm.kernel "k" outs(%t : tensor<?x?xf32>) -> tensor<?x?xf32> {
  ^bb0(%out: !fp8gemm.matrix<?x?xf32>):
    %buffer = fp8gemm.shared.base
    fp8gemm.warp_groups math(1) {
    ^bb0(%i: i32):
      fp8gemm.async.load_inputs
      // expected-error @below {{needs 2 buffer(s)}}
      %v = fp8gemm.async.read %out[%i, %i] via %buffer : <?x?xf32> -> vector<64x64xf32>
    } operands {
    ^bb0:
    } scales {
    ^bb0:
    }
  }
  return
}

// -----

func.func @late_place(%t: tensor<?x?xf32>) {
  %result = fp8gemm.kernel "k" outs(%t : tensor<?x?xf32>) -> tensor<?x?xf32> {
  ^bb0(%out: !fp8gemm.matrix<?x?xf32>):
    %buffer = fp8gemm.shared.base
    fp8gemm.warp_groups math(1) {
    ^bb0(%i: i32):
      // expected-error @below {{needs reads whose places and buffers are known before it}}
      fp8gemm.async.load_inputs
      %j = arith.addi %i, %i : i32
      %v = fp8gemm.async.read %out[%i, %j] via %buffer : <?x?xf32> -> vector<64x32xf32>
    } operands {
    ^bb0:
    } scales {
    ^bb0:
    }
  }
  return
}

// -----

func.func @nothing_to_fetch(%t: tensor<?x?xf32>) {
  %result = fp8gemm.kernel "k" outs(%t : tensor<?x?xf32>) -> tensor<?x?xf32> {
  ^bb0(%out: !fp8gemm.matrix<?x?xf32>):
    %buffer = fp8gemm.shared.base
    fp8gemm.warp_groups math(1) {
    ^bb0(%i: i32):
      // expected-error @below {{needs reads whose places}}
      fp8gemm.async.load_inputs at %i of %i
    } operands {
    ^bb0:
    } scales {
    ^bb0:
    }
  }
  return
}
