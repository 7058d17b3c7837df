// RUN: fp8-opt %s --split-input-file --verify-diagnostics

func.func @f(%a: tensor<256xf8E4M3FN>, %b: tensor<16x256xf8E4M3FN>, %init: tensor<8x16xbf16>) {
  // expected-error @below {{A must have rank 2}}
  %d = fp8gemm.matmul %a, %b outs(%init)
     : tensor<256xf8E4M3FN>, tensor<16x256xf8E4M3FN> -> tensor<8x16xbf16>
  return
}

// -----

func.func @f(%a: tensor<8x256xf8E4M3FN>, %b: tensor<16x256xf16>, %init: tensor<8x16xbf16>) {
  // expected-error @below {{A holds 'f8E4M3FN' and B holds 'f16', but a 16-bit B needs an A of the same type}}
  %d = fp8gemm.matmul %a, %b outs(%init)
     : tensor<8x256xf8E4M3FN>, tensor<16x256xf16> -> tensor<8x16xbf16>
  return
}

// -----

func.func @f(%a: tensor<8x256xf8E4M3FN, "packed">, %b: tensor<16x256xf8E4M3FN>, %init: tensor<8x16xbf16>) {
  // expected-error @below {{A must have no encoding}}
  %d = fp8gemm.matmul %a, %b outs(%init)
     : tensor<8x256xf8E4M3FN, "packed">, tensor<16x256xf8E4M3FN> -> tensor<8x16xbf16>
  return
}

// -----

func.func @f(%a: tensor<4294967296x256xf8E4M3FN>, %b: tensor<16x256xf8E4M3FN>, %init: tensor<?x16xbf16>) {
  // expected-error @below {{A is 4294967296x256, but a size may be at most}}
  %d = fp8gemm.matmul %a, %b outs(%init)
     : tensor<4294967296x256xf8E4M3FN>, tensor<16x256xf8E4M3FN> -> tensor<?x16xbf16>
  return
}

// -----

func.func @f(%a: tensor<8x256xf8E4M3FN>, %b: tensor<16x256xf8E4M3FN>, %init: tensor<128xbf16>) {
  // expected-error @below {{the result must have rank 2}}
  %d = fp8gemm.matmul %a, %b outs(%init)
     : tensor<8x256xf8E4M3FN>, tensor<16x256xf8E4M3FN> -> tensor<128xbf16>
  return
}

// -----

func.func @f(%a: tensor<8x256xf8E4M3FN>, %b: tensor<16x256xf8E4M3FN>, %init: tensor<8x16xf64>) {
  // expected-error @below {{the result must hold bf16, f16, f32, i32, f8E4M3FN, f8E5M2 or i8, but holds 'f64'}}
  %d = fp8gemm.matmul %a, %b outs(%init)
     : tensor<8x256xf8E4M3FN>, tensor<16x256xf8E4M3FN> -> tensor<8x16xf64>
  return
}

// -----

func.func @f(%a: tensor<8x256xf8E4M3FN>, %b: tensor<16x128xf8E4M3FN>, %init: tensor<8x16xbf16>) {
  // expected-error @below {{A and B must have the same K, but A is 8x256 and B is 16x128}}
  %d = fp8gemm.matmul %a, %b outs(%init)
     : tensor<8x256xf8E4M3FN>, tensor<16x128xf8E4M3FN> -> tensor<8x16xbf16>
  return
}

// -----

func.func @f(%a: tensor<8x256xf8E4M3FN>, %b: tensor<16x256xf8E4M3FN>, %init: tensor<9x16xbf16>) {
  // expected-error @below {{the result must have as many rows as A, but A is 8x256 and the result is 9x16}}
  %d = fp8gemm.matmul %a, %b outs(%init)
     : tensor<8x256xf8E4M3FN>, tensor<16x256xf8E4M3FN> -> tensor<9x16xbf16>
  return
}

// -----

func.func @f(%a: tensor<?x256xf8E4M3FN>, %b: tensor<16x256xf8E4M3FN>, %init: tensor<8x17xbf16>) {
  // expected-error @below {{the result must have as many columns as B has rows, but B is 16x256 and the result is 8x17}}
  %d = fp8gemm.matmul %a, %b outs(%init)
     : tensor<?x256xf8E4M3FN>, tensor<16x256xf8E4M3FN> -> tensor<8x17xbf16>
  return
}

// -----

func.func @f(%a: tensor<8x256xf8E4M3FN>, %sa: tensor<f32>,
             %b: tensor<16x256xf8E4M3FN>, %init: tensor<8x16xbf16>) {
  // expected-error @below {{the scale of A must have rank 2}}
  %d = fp8gemm.matmul %a scale(%sa, block = [*, *]), %b outs(%init)
     : tensor<8x256xf8E4M3FN>, tensor<f32>, tensor<16x256xf8E4M3FN> -> tensor<8x16xbf16>
  return
}

// -----

func.func @f(%a: tensor<8x256xf8E4M3FN>, %b: tensor<16x256xf8E4M3FN>,
             %sb: tensor<1x1xf16>, %init: tensor<8x16xbf16>) {
  // expected-error @below {{the scale of B must hold f32, bf16 or f8E8M0FNU, but holds 'f16'}}
  %d = fp8gemm.matmul %a, %b scale(%sb, block = [*, *]) outs(%init)
     : tensor<8x256xf8E4M3FN>, tensor<16x256xf8E4M3FN>, tensor<1x1xf16> -> tensor<8x16xbf16>
  return
}

// -----

func.func @f(%a: tensor<8x256xf8E4M3FN>, %sa: tensor<8x1xf32>,
             %b: tensor<16x256xf8E4M3FN>, %init: tensor<8x16xbf16>) {
  // expected-error @below {{must have a column for each 128 of A's, but A is 8x256 and the scale of A is 8x1}}
  %d = fp8gemm.matmul %a scale(%sa, block = [1, 128]), %b outs(%init)
     : tensor<8x256xf8E4M3FN>, tensor<8x1xf32>, tensor<16x256xf8E4M3FN> -> tensor<8x16xbf16>
  return
}

// -----

func.func @f(%a: tensor<8x256xf8E4M3FN>, %b: tensor<16x256xf8E4M3FN>,
             %sb: tensor<16x2xf32>, %init: tensor<8x16xbf16>) {
  // expected-error @below {{must have a row for each 128 of B's, but B is 16x256 and the scale of B is 16x2}}
  %d = fp8gemm.matmul %a, %b scale(%sb, block = [128, 128]) outs(%init)
     : tensor<8x256xf8E4M3FN>, tensor<16x256xf8E4M3FN>, tensor<16x2xf32> -> tensor<8x16xbf16>
  return
}

// -----

func.func @f(%a: tensor<?x256xf8E4M3FN>, %sa: tensor<2x1xf32>,
             %b: tensor<16x256xf8E4M3FN>, %init: tensor<8x16xbf16>) {
  // expected-error @below {{the scale of A must have one row, but A is ?x256 and the scale of A is 2x1}}
  %d = fp8gemm.matmul %a scale(%sa, block = [*, *]), %b outs(%init)
     : tensor<?x256xf8E4M3FN>, tensor<2x1xf32>, tensor<16x256xf8E4M3FN> -> tensor<8x16xbf16>
  return
}

// -----

func.func @f(%a: tensor<8x8xf8E4M3FN>, %init: tensor<8x8xf32>) {
  // expected-error @below {{A must have both a scale and a block, or neither}}
  %d = fp8gemm.matmul %a, %a outs(%init) {a_block = #fp8gemm<block[1, 128]>}
     : tensor<8x8xf8E4M3FN>, tensor<8x8xf8E4M3FN> -> tensor<8x8xf32>
  return
}
