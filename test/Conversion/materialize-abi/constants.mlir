// RUN: fp8-opt %s --split-input-file --fp8gemm-materialize-abi --verify-diagnostics | FileCheck %s

!t = tensor<1x2xf32>

// Equal constants are stored once, and expressions name them after the arguments.
// CHECK: constants = [{shape = [1, 2], type = "f32", value = "0000803F0000803F"}]
// CHECK-SAME: parameters = [{type = "pointer", value = "arg1.address"}
func.func @ones(%init: !t) -> !t {
  %c1 = arith.constant 1 : index
  %first = arith.constant dense<1.0> : !t
  %second = arith.constant dense<1.0> : !t
  %d = fp8gemm.kernel "k" ins(%second : !t) outs(%init : !t) grid(%c1) -> !t attributes {threads = 32} {
  ^bb0(%ones: !fp8gemm.matrix<1x2xf32>, %result: !fp8gemm.matrix<1x2xf32>):
    %address = fp8gemm.matrix.address %ones : <1x2xf32>
  }
  return %d : !t
}

// -----

!t = tensor<1x2xf32>

func.func @huge(%init: !t) -> !t {
  %c1 = arith.constant 1 : index
  // expected-error @below {{a constant may have at most 134217728 bytes: pass this one as an argument}}
  %huge = arith.constant dense<1.0> : tensor<1000000x1000000xf32>
  %d = fp8gemm.kernel "k" outs(%init : !t) grid(%c1) -> !t attributes {threads = 32} {
  ^bb0(%result: !fp8gemm.matrix<1x2xf32>):
  }
  return %d : !t
}
