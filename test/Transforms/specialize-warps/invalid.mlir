// RUN: %{with-preamble} %s | fp8-opt --split-input-file --fp8gemm-specialize-warps --verify-diagnostics

#plan = #fp8gemm.plan<roles = [<"math", warps = 4>], channels = [], buffers = []>

func.func @branch(%t: !floats) {
  %result = fp8gemm.kernel "k" outs(%t : !floats) -> !floats attributes {plan = #plan} {
  ^bb0(%out: !matrix):
    %i = arith.constant 64 : i32
    fp8gemm.for_each_tile in [%i, %i, %i] {
    ^bb0(%row: i32, %column: i32, %begin: i32, %end: i32):
      %true = arith.constant true
      // expected-error @below {{cannot be split among roles: only scf.for can}}
      scf.if %true {}
    }
  }
  return
}

// -----

func.func @no_plan(%t: !floats) {
  %result = fp8gemm.kernel "k" outs(%t : !floats) -> !floats {
  ^bb0(%out: !matrix):
    %i = arith.constant 64 : i32
    // expected-error @below {{must be in a kernel that has a plan}}
    fp8gemm.for_each_tile in [%i, %i, %i] {
    ^bb0(%row: i32, %column: i32, %begin: i32, %end: i32):
    }
  }
  return
}

// -----

#plan = #fp8gemm.plan<roles = [<"math", warps = 4>], channels = [], buffers = []>

func.func @no_method(%t: tensor<?x?xf8E4M3FN>) {
  %result = fp8gemm.kernel "k" outs(%t : tensor<?x?xf8E4M3FN>) -> tensor<?x?xf8E4M3FN> attributes {plan = #plan} {
  ^bb0(%a: !fp8gemm.matrix<?x?xf8E4M3FN>):
    %i = arith.constant 64 : i32
    fp8gemm.for_each_tile in [%i, %i, %i] {
    ^bb0(%row: i32, %column: i32, %begin: i32, %end: i32):
      // expected-error @below {{needs fp8gemm-select-copies to run first}}
      %tile = fp8gemm.tile.load %a[%row, %begin] : <?x?xf8E4M3FN> -> !fp8_64x128
    }
  }
  return
}

// -----

#plan = #fp8gemm.plan<roles = [<"math", warps = 4>], channels = [], buffers = []>

func.func @no_role(%t: tensor<?x?xf8E4M3FN>) {
  %result = fp8gemm.kernel "k" outs(%t : tensor<?x?xf8E4M3FN>) -> tensor<?x?xf8E4M3FN> attributes {plan = #plan} {
  ^bb0(%a: !fp8gemm.matrix<?x?xf8E4M3FN>):
    %i = arith.constant 64 : i32
    fp8gemm.for_each_tile in [%i, %i, %i] {
    ^bb0(%row: i32, %column: i32, %begin: i32, %end: i32):
      // expected-error @below {{needs a role "gather" in the plan}}
      %tile = fp8gemm.tile.load %a[%row, %begin] by cp_async : <?x?xf8E4M3FN> -> !fp8_64x128
    }
  }
  return
}

// -----

#plan = #fp8gemm.plan<roles = [<"math", warps = 4>, <"gather", warps = 1>], channels = [], buffers = []>

func.func @no_channel(%t: tensor<?x?xf8E4M3FN>) {
  %result = fp8gemm.kernel "k" outs(%t : tensor<?x?xf8E4M3FN>) -> tensor<?x?xf8E4M3FN> attributes {plan = #plan} {
  ^bb0(%a: !fp8gemm.matrix<?x?xf8E4M3FN>):
    %i = arith.constant 64 : i32
    fp8gemm.for_each_tile in [%i, %i, %i] {
    ^bb0(%row: i32, %column: i32, %begin: i32, %end: i32):
      // expected-error @below {{needs a channel "math.tile" in the plan}}
      %tile = fp8gemm.tile.load %a[%row, %begin] by cp_async : <?x?xf8E4M3FN> -> !fp8_64x128
    }
  }
  return
}
