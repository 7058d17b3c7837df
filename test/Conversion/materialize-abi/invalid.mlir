// RUN: fp8-opt %s --split-input-file --fp8gemm-materialize-abi --verify-diagnostics

!t = tensor<8x8xf32>
!matrix = !fp8gemm.matrix<8x8xf32>

func.func @in_place(%a: !t) -> !t {
  %c1 = arith.constant 1 : index
  // expected-error @below {{the result is written in place, so it cannot also be an input}}
  %d = fp8gemm.kernel "d" ins(%a : !t) outs(%a : !t) grid(%c1) -> !t attributes {threads = 32} {
  ^bb0(%in: !matrix, %out: !matrix):
  }
  return %d : !t
}

// -----

!t = tensor<8x8xf32>
!matrix = !fp8gemm.matrix<8x8xf32>

func.func @conditional(%a: !t, %init: !t) -> !t {
  %c1 = arith.constant 1 : index
  %aligned = fp8gemm.is_aligned %a : !t
  scf.if %aligned {
    // expected-error @below {{a compiled function must write its results unconditionally}}
    %d = fp8gemm.kernel "d" ins(%a : !t) outs(%init : !t) grid(%c1) -> !t attributes {threads = 32} {
    ^bb0(%in: !matrix, %out: !matrix):
    }
  }
  return %init : !t
}

// -----

!t = tensor<8x8xf32>
!matrix = !fp8gemm.matrix<8x8xf32>

func.func @other_result(%a: !t, %init: !t) -> !t {
  %c1 = arith.constant 1 : index
  %d = fp8gemm.kernel "d" ins(%a : !t) outs(%init : !t) grid(%c1) -> !t attributes {threads = 32} {
  ^bb0(%in: !matrix, %out: !matrix):
  }
  // expected-error @below {{a compiled function must return only results of its ops, and each of them once}}
  return %a : !t
}

// -----

!t = tensor<8x8xf32>
!matrix = !fp8gemm.matrix<8x8xf32>

func.func @other_work(%a: !t, %init: !t) -> !t {
  %c1 = arith.constant 1 : index
  // expected-error @below {{'arith.addf' op cannot be compiled}}
  %doubled = arith.addf %a, %a : !t
  %d = fp8gemm.kernel "d" ins(%doubled : !t) outs(%init : !t) grid(%c1) -> !t attributes {threads = 32} {
  ^bb0(%in: !matrix, %out: !matrix):
  }
  return %d : !t
}

// -----

!t = tensor<8x8xf32>
!matrix = !fp8gemm.matrix<8x8xf32>

// expected-error @below {{a compiled function takes only f32 numbers, and operands, scales, groups and results up to rank 5, not 'index'}}
func.func @scalar(%a: !t, %init: !t, %n: index) -> !t {
  %d = fp8gemm.kernel "d" ins(%a : !t) outs(%init : !t) grid(%n) -> !t attributes {threads = 32} {
  ^bb0(%in: !matrix, %out: !matrix):
  }
  return %d : !t
}
