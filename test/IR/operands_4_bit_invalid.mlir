// RUN: fp8-opt %s --split-input-file --verify-diagnostics

func.func @f(%a: tensor<8x64xbf16>, %b: tensor<8x32xi8>, %sb: tensor<8x2xf32>, %d: tensor<8x8xf32>) {
  // expected-error @below {{the bytes of B can hold f4E2M1FN or i4, but not 'i2'}}
  %r = fp8gemm.matmul %a, %b as i2 scale(%sb, block = [1, 32]) outs(%d)
     : tensor<8x64xbf16>, tensor<8x32xi8>, tensor<8x2xf32> -> tensor<8x8xf32>
  return
}

// -----

func.func @f(%a: tensor<8x64xbf16>, %b: tensor<8x32xf8E4M3FN>, %sb: tensor<8x2xf32>, %d: tensor<8x8xf32>) {
  // expected-error @below {{its pairs of 4 bits in i8}}
  %r = fp8gemm.matmul %a, %b as i4 scale(%sb, block = [1, 32]) outs(%d)
     : tensor<8x64xbf16>, tensor<8x32xf8E4M3FN>, tensor<8x2xf32> -> tensor<8x8xf32>
  return
}

// -----

func.func @f(%a: tensor<8x64xbf16>, %b: tensor<8x32xi8>, %sb: tensor<8x2xf32>, %d: tensor<8x8xf32>) {
  // expected-error @below {{so it needs plain scales of f8E8M0FNU in blocks of [1, 32] (MXFP4)}}
  %r = fp8gemm.matmul %a, %b as f4E2M1FN scale(%sb, block = [1, 32]) outs(%d)
     : tensor<8x64xbf16>, tensor<8x32xi8>, tensor<8x2xf32> -> tensor<8x8xf32>
  return
}

// -----

func.func @f(%a: tensor<8x64xbf16>, %b: tensor<8x32xi8>, %sb: tensor<8x4xf32>, %d: tensor<8x8xf32>) {
  // expected-error @below {{so it needs plain scales of bf16, f16 or f32}}
  %r = fp8gemm.matmul %a, %b as i4 scale(%sb, block = [1, 16]) outs(%d)
     : tensor<8x64xbf16>, tensor<8x32xi8>, tensor<8x4xf32> -> tensor<8x8xf32>
  return
}

// -----

func.func @f(%a: tensor<8x64xbf16>, %b: tensor<8x32xi8>, %sb: tensor<8x2xf32>, %d: tensor<8x8xf32>) {
  // expected-error @below {{only MXFP4 has bounded scales}}
  %r = fp8gemm.matmul %a, %b as i4 scale(%sb, block = [1, 32], bounded) outs(%d)
     : tensor<8x64xbf16>, tensor<8x32xi8>, tensor<8x2xf32> -> tensor<8x8xf32>
  return
}

// -----

func.func @f(%a: tensor<8x64xf8E4M3FN>, %b: tensor<8x32xi8>, %sb: tensor<8x4xf8E4M3FN>, %d: tensor<8x8xf32>) {
  // expected-error @below {{need activations of bf16 or f16}}
  %r = fp8gemm.matmul %a, %b as f4E2M1FN scale(%sb, block = [1, 16]) outs(%d)
     : tensor<8x64xf8E4M3FN>, tensor<8x32xi8>, tensor<8x4xf8E4M3FN> -> tensor<8x8xf32>
  return
}

// -----

func.func @f(%a: tensor<8x64xbf16>, %b: tensor<8x64xi8>, %sb: tensor<8x2xf32>, %d: tensor<8x8xf32>) {
  // expected-error @below {{A must have 2 columns for each of its own, but B is 8x64 and A is 8x64}}
  %r = fp8gemm.matmul %a, %b as i4 scale(%sb, block = [1, 32]) outs(%d)
     : tensor<8x64xbf16>, tensor<8x64xi8>, tensor<8x2xf32> -> tensor<8x8xf32>
  return
}

// -----

func.func @f(%a: tensor<8x48xbf16>, %b: tensor<8x24xi8>, %sb: tensor<8x2xf32>, %d: tensor<8x8xf32>) {
  // expected-error @below {{B has blocks of 32 along K, so it must have a multiple of 16 columns}}
  %r = fp8gemm.matmul %a, %b as i4 scale(%sb, block = [1, 32]) outs(%d)
     : tensor<8x48xbf16>, tensor<8x24xi8>, tensor<8x2xf32> -> tensor<8x8xf32>
  return
}
