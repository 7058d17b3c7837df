// RUN: fp8-opt %s --split-input-file --fp8gemm-expand-math --verify-diagnostics

func.func @f(%a: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xf32>) {
  %d = fp8gemm.matmul %a, %a outs(%init)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<?x?xf32>
    epilogue {
    ^bb0(%x: f32):
      // expected-error @below {{'math.powf' op cannot be lowered in an epilogue}}
      %y = math.powf %x, %x : f32
      fp8gemm.yield %y : f32
    }
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xf32>) {
  %d = fp8gemm.matmul %a, %a outs(%init)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<?x?xf32>
    epilogue {
    ^bb0(%x: f32):
      // expected-error @below {{'arith.remf' op cannot be lowered in an epilogue}}
      %y = arith.remf %x, %x : f32
      fp8gemm.yield %y : f32
    }
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xf32>) {
  %d = fp8gemm.matmul %a, %a outs(%init)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<?x?xf32>
    epilogue {
    ^bb0(%x: f32):
      // expected-error @below {{'arith.truncf' op cannot be lowered in an epilogue}}
      %y = arith.truncf %x downward : f32 to f16
      fp8gemm.yield %x : f32
    }
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xf32>) {
  %d = fp8gemm.matmul %a, %a outs(%init)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<?x?xf32>
    epilogue {
    ^bb0(%x: f32):
      // expected-error @below {{must work on f32, i32 or i1 in an epilogue}}
      %y = arith.extf %x : f32 to f64
      fp8gemm.yield %x : f32
    }
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xf32>) {
  %d = fp8gemm.matmul %a, %a outs(%init)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<?x?xf32>
    epilogue {
    ^bb0(%x: f32):
      %half = arith.truncf %x : f32 to f16
      // expected-error @below {{only extf and truncf also take f16 and bf16}}
      %y = arith.negf %half : f16
      fp8gemm.yield %x : f32
    }
  return
}
