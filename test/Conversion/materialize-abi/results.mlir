// RUN: fp8-opt %s --split-input-file --fp8gemm-materialize-abi --verify-diagnostics | FileCheck %s

!data = tensor<8x32xi8>
!scale = tensor<8x1xf32>

// Both results are written in place.
// CHECK: arguments = [{constant = false, layout = "rows", shape = [8, 32], type = "i8", written = true},
// CHECK-SAME: {constant = false, layout = "rows", shape = [8, 1], type = "f32", written = true}]
// CHECK-SAME: parameters = [{type = "pointer", value = "arg1.address"}]
func.func @two(%init: !data, %empty: !scale) -> (!scale, !data) {
  %c1 = arith.constant 1 : index
  %d, %s = fp8gemm.kernel "k" outs(%init, %empty : !data, !scale) grid(%c1) -> !data, !scale attributes {threads = 32} {
  ^bb0(%data: !fp8gemm.matrix<8x32xi8>, %scale: !fp8gemm.matrix<8x1xf32>):
    %address = fp8gemm.matrix.address %scale : <8x1xf32>
  }
  return %s, %d : !scale, !data
}

// -----

!t = tensor<8x8xf32>

func.func @one_dropped(%x: !t, %y: !t) -> !t {
  %c1 = arith.constant 1 : index
  %d:2 = fp8gemm.kernel "k" outs(%x, %y : !t, !t) grid(%c1) -> !t, !t attributes {threads = 32} {
  ^bb0(%first: !fp8gemm.matrix<8x8xf32>, %second: !fp8gemm.matrix<8x8xf32>):
  }
  // expected-error @below {{a compiled function must return only results of its ops, and each of them once}}
  return %d#0 : !t
}

// -----

!t = tensor<8x8xf32>

func.func @one_init_twice(%x: !t) -> (!t, !t) {
  %c1 = arith.constant 1 : index
  // expected-error @below {{the result is written in place}}
  %d:2 = fp8gemm.kernel "k" outs(%x, %x : !t, !t) grid(%c1) -> !t, !t attributes {threads = 32} {
  ^bb0(%first: !fp8gemm.matrix<8x8xf32>, %second: !fp8gemm.matrix<8x8xf32>):
  }
  return %d#0, %d#1 : !t, !t
}
