// RUN: fp8-opt %s --split-input-file --verify-diagnostics

func.func @f(%a: tensor<?x?xf32>, %b: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xf32>) {
  // expected-error @below {{A holds 'f32' and B holds 'f8E4M3FN', but an operand must hold}}
  %d = fp8gemm.matmul %a, %b outs(%init) : tensor<?x?xf32>, tensor<?x?xf8E4M3FN> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xbf16>, %b: tensor<?x?xi4>, %init: tensor<?x?xf32>) {
  // expected-error @below {{A holds 'bf16' and B holds 'i4', but an operand must hold}}
  %d = fp8gemm.matmul %a, %b outs(%init) : tensor<?x?xbf16>, tensor<?x?xi4> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xi8>, %b: tensor<?x?xbf16>, %init: tensor<?x?xf32>) {
  // expected-error @below {{A holds 'i8' and B holds 'bf16', but a 16-bit B needs an A of the same type}}
  %d = fp8gemm.matmul %a, %b outs(%init) : tensor<?x?xi8>, tensor<?x?xbf16> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xbf16>, %b: tensor<?x?xf16>, %init: tensor<?x?xf32>) {
  // expected-error @below {{A holds 'bf16' and B holds 'f16', but two 16-bit operands must have the same type}}
  %d = fp8gemm.matmul %a, %b outs(%init) : tensor<?x?xbf16>, tensor<?x?xf16> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xbf16>, %b: tensor<?x?xf8E4M3FN>, %m: tensor<?x?xi8>, %init: tensor<?x?xf32>) {
  // expected-error @below {{A holds 'bf16' and B holds 'f8E4M3FN', but with a sparse operand both must have 8 bits}}
  %d = fp8gemm.matmul %a, %b sparse(%m) outs(%init) : tensor<?x?xbf16>, tensor<?x?xf8E4M3FN>, tensor<?x?xi8> -> tensor<?x?xf32>
  return
}
