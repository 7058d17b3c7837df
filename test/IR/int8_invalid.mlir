// RUN: fp8-opt %s --split-input-file --verify-diagnostics

func.func @f(%a: tensor<?x?xi8>, %b: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xf32>) {
  // expected-error @below {{A holds 'i8' and B holds 'f8E4M3FN', but tensor cores multiply i8 only by i8}}
  %d = fp8gemm.matmul %a, %b outs(%init)
     : tensor<?x?xi8>, tensor<?x?xf8E4M3FN> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xui8>, %init: tensor<?x?xf32>) {
  // expected-error @below {{A holds 'ui8' and B holds 'ui8', but an operand must hold f8E4M3FN, f8E5M2, i8, bf16 or f16}}
  %d = fp8gemm.matmul %a, %a outs(%init)
     : tensor<?x?xui8>, tensor<?x?xui8> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x131072xi8>, %init: tensor<?x?xf32>) {
  // expected-error @below {{K is 131072, at which an i32 accumulator could overflow: keep K at most 131071}}
  %d = fp8gemm.matmul %a, %a outs(%init)
     : tensor<?x131072xi8>, tensor<?x131072xi8> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xi32>) {
  // expected-error @below {{'f8E4M3FN' is summed in f32, so the result cannot hold i32}}
  %d = fp8gemm.matmul %a, %a outs(%init)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<?x?xi32>
  return
}

// -----

func.func @f(%a: tensor<?x?xi8>, %s: tensor<?x?xf32>, %init: tensor<?x?xi32>) {
  // expected-error @below {{an i32 result is the exact sum, with no scales, epilogue or softmax}}
  %d = fp8gemm.matmul %a scale(%s, block = [*, *]), %a outs(%init)
     : tensor<?x?xi8>, tensor<?x?xf32>, tensor<?x?xi8> -> tensor<?x?xi32>
  return
}

// -----

func.func @f(%a: tensor<?x?xi8>, %s: tensor<?x?xf32>, %init: tensor<?x?xi32>) {
  // expected-error @below {{an i32 result is the exact sum, with no scales, epilogue or softmax}}
  %d = fp8gemm.matmul %a, %a scale(%s, block = [*, *]) outs(%init)
     : tensor<?x?xi8>, tensor<?x?xi8>, tensor<?x?xf32> -> tensor<?x?xi32>
  return
}

// -----

func.func @f(%a: tensor<?x?xi8>, %init: tensor<?x?xi32>) {
  // expected-error @below {{an i32 result is the exact sum, with no scales, epilogue or softmax}}
  %d = fp8gemm.matmul %a, %a outs(%init) softmax
     : tensor<?x?xi8>, tensor<?x?xi8> -> tensor<?x?xi32>
  return
}

// -----

func.func @f(%a: tensor<?x?xi8>, %init: tensor<?x?xi32>) {
  // expected-error @below {{an i32 result is the exact sum, with no scales, epilogue or softmax}}
  %d = fp8gemm.matmul %a, %a outs(%init)
     : tensor<?x?xi8>, tensor<?x?xi8> -> tensor<?x?xi32>
    epilogue {
    ^bb0(%x: f32):
      fp8gemm.yield %x : f32
    }
  return
}
