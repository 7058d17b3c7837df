// RUN: fp8-opt %s --split-input-file --verify-diagnostics

func.func @f(%a: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xf8E4M3FN>) {
  // expected-error @below {{needs a scale's init, its block and a result like that init together}}
  %d = fp8gemm.matmul %a, %a outs(%init) {result_block = #fp8gemm<block[1, 32]>}
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<?x?xf8E4M3FN>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xf32>, %s: tensor<?x?xf32>) {
  // expected-error @below {{a result with a scale must hold f8E4M3FN, f8E5M2 or i8, but holds 'f32'}}
  %d:2 = fp8gemm.matmul %a, %a outs(%init scale(%s, block = [1, 32]))
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<?x?xf32>, tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xf8E4M3FN>, %s: tensor<?x?xbf16>) {
  // expected-error @below {{the scale of the result must hold f32 or f8E8M0FNU, but holds 'bf16'}}
  %d:2 = fp8gemm.matmul %a, %a outs(%init scale(%s, block = [1, 32]))
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<?x?xf8E4M3FN>, tensor<?x?xbf16>
  return
}

// -----

func.func @f(%a: tensor<?x?x?xf8E4M3FN>, %init: tensor<?x?x?xf8E4M3FN>, %s: tensor<?x?xf32>) {
  // expected-error @below {{the scale of the result must have rank 3 in a batch}}
  %d:2 = fp8gemm.matmul %a, %a outs(%init scale(%s, block = [1, 32]))
     : tensor<?x?x?xf8E4M3FN>, tensor<?x?x?xf8E4M3FN> -> tensor<?x?x?xf8E4M3FN>, tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xf8E4M3FN>, %s: tensor<?x?xf32>) {
  // expected-error @below {{the result's block must be [1, 32], [1, 64] or [1, 128]}}
  %d:2 = fp8gemm.matmul %a, %a outs(%init scale(%s, block = [128, 128]))
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<?x?xf8E4M3FN>, tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xf8E4M3FN>, %s: tensor<?x?xf32>) {
  // expected-error @below {{the result's block must be [1, 32], [1, 64] or [1, 128]}}
  %d:2 = fp8gemm.matmul %a, %a outs(%init scale(%s, block = [1, *]))
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<?x?xf8E4M3FN>, tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xf8E4M3FN>, %s: tensor<?x?xf32>) {
  // expected-error @below {{cannot accumulate into a result with a scale}}
  %d:2 = fp8gemm.matmul %a, %a outs(%init scale(%s, block = [1, 32])) accumulate
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<?x?xf8E4M3FN>, tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %init: tensor<8x33xf8E4M3FN>, %s: tensor<1x2xf32>) {
  // expected-error @below {{the scale of the result must have a row for each 1 of the result's}}
  %d:2 = fp8gemm.matmul %a, %a outs(%init scale(%s, block = [1, 32]))
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<8x33xf8E4M3FN>, tensor<1x2xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %init: tensor<8x33xf8E4M3FN>, %s: tensor<8x1xf32>) {
  // expected-error @below {{the scale of the result must have a column for each 32 of the result's}}
  %d:2 = fp8gemm.matmul %a, %a outs(%init scale(%s, block = [1, 32]))
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<8x33xf8E4M3FN>, tensor<8x1xf32>
  return
}

// -----

func.func @f(%a: tensor<4x?x?xf8E4M3FN>, %init: tensor<?x?x?xf8E4M3FN>, %s: tensor<5x?x?xf32>) {
  // expected-error @below {{the scale of the result must have as many groups as A}}
  %d:2 = fp8gemm.matmul %a, %a outs(%init scale(%s, block = [1, 32]))
     : tensor<4x?x?xf8E4M3FN>, tensor<4x?x?xf8E4M3FN> -> tensor<?x?x?xf8E4M3FN>, tensor<5x?x?xf32>
  return
}
