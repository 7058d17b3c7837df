// RUN: fp8-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<8x64xi8>, %d: tensor<8x32xi8>, %m: tensor<1x128xi8>) {
  // expected-error @below {{needs either `prune` or a destination for the violations}}
  %r:2 = fp8gemm.compress %x outs(%d, %m)
     : tensor<8x64xi8> -> tensor<8x32xi8>, tensor<1x128xi8>
  return
}

// -----

func.func @f(%x: tensor<8x64xi8>, %d: tensor<8x32xi8>, %m: tensor<1x128xi8>, %v: tensor<8x1xi32>) {
  // expected-error @below {{and not both}}
  %r:3 = fp8gemm.compress %x prune outs(%d, %m, %v)
     : tensor<8x64xi8> -> tensor<8x32xi8>, tensor<1x128xi8>, tensor<8x1xi32>
  return
}

// -----

func.func @f(%x: tensor<64xi8>, %d: tensor<8x32xi8>, %m: tensor<1x128xi8>) {
  // expected-error @below {{the source must have rank 2 or 3}}
  %r:2 = fp8gemm.compress %x prune outs(%d, %m)
     : tensor<64xi8> -> tensor<8x32xi8>, tensor<1x128xi8>
  return
}

// -----

func.func @f(%x: tensor<8x64xi8, "other">, %d: tensor<8x32xi8>, %m: tensor<1x128xi8>) {
  // expected-error @below {{the source must have rank 2 or 3 and no encoding}}
  %r:2 = fp8gemm.compress %x prune outs(%d, %m)
     : tensor<8x64xi8, "other"> -> tensor<8x32xi8>, tensor<1x128xi8>
  return
}

// -----

func.func @f(%x: tensor<8x64xbf16>, %d: tensor<8x32xi8>, %m: tensor<1x128xi8>) {
  // expected-error @below {{the source must hold f8E4M3FN, f8E5M2 or i8, but holds 'bf16'}}
  %r:2 = fp8gemm.compress %x prune outs(%d, %m)
     : tensor<8x64xbf16> -> tensor<8x32xi8>, tensor<1x128xi8>
  return
}

// -----

func.func @f(%x: tensor<1073741825x64xi8>, %d: tensor<8x32xi8>, %m: tensor<1x128xi8>) {
  // expected-error @below {{but a size may be at most 1073741824}}
  %r:2 = fp8gemm.compress %x prune outs(%d, %m)
     : tensor<1073741825x64xi8> -> tensor<8x32xi8>, tensor<1x128xi8>
  return
}

// -----

func.func @f(%x: tensor<8x64xi8>, %d: tensor<8x32xf8E5M2>, %m: tensor<1x128xi8>) {
  // expected-error @below {{the data must hold 'i8' with rank 2}}
  %r:2 = fp8gemm.compress %x prune outs(%d, %m)
     : tensor<8x64xi8> -> tensor<8x32xf8E5M2>, tensor<1x128xi8>
  return
}

// -----

func.func @f(%x: tensor<8x64xi8>, %d: tensor<8x32xi8>, %m: tensor<128xi8>) {
  // expected-error @below {{the metadata must hold 'i8' with rank 2}}
  %r:2 = fp8gemm.compress %x prune outs(%d, %m)
     : tensor<8x64xi8> -> tensor<8x32xi8>, tensor<128xi8>
  return
}

// -----

func.func @f(%x: tensor<8x64xi8>, %d: tensor<8x32xi8>, %m: tensor<1x128xi8>, %v: tensor<8x1xi64>) {
  // expected-error @below {{the list of violations must hold 'i32' with rank 2}}
  %r:3 = fp8gemm.compress %x outs(%d, %m, %v)
     : tensor<8x64xi8> -> tensor<8x32xi8>, tensor<1x128xi8>, tensor<8x1xi64>
  return
}

// -----

func.func @f(%x: tensor<2x8x64xi8>, %d: tensor<3x8x32xi8>, %m: tensor<2x1x128xi8>) {
  // expected-error @below {{the data must have 1 matrix for each 1 of the source's}}
  %r:2 = fp8gemm.compress %x prune outs(%d, %m)
     : tensor<2x8x64xi8> -> tensor<3x8x32xi8>, tensor<2x1x128xi8>
  return
}

// -----

func.func @f(%x: tensor<8x64xi8>, %d: tensor<9x32xi8>, %m: tensor<1x128xi8>) {
  // expected-error @below {{the data must have 1 row for each 1 of the source's}}
  %r:2 = fp8gemm.compress %x prune outs(%d, %m)
     : tensor<8x64xi8> -> tensor<9x32xi8>, tensor<1x128xi8>
  return
}

// -----

func.func @f(%x: tensor<8x66xi8>, %d: tensor<8x33xi8>, %m: tensor<1x128xi8>) {
  // expected-error @below {{the data must have 2 columns for each 4 of the source's, but the source is 8x66 and the data is 8x33}}
  %r:2 = fp8gemm.compress %x prune outs(%d, %m)
     : tensor<8x66xi8> -> tensor<8x33xi8>, tensor<1x128xi8>
  return
}

// -----

func.func @f(%x: tensor<8x64xi8>, %d: tensor<8x32xi8>, %m: tensor<8x128xi8>) {
  // expected-error @below {{the metadata must have 1 row for each 8 of the source's}}
  %r:2 = fp8gemm.compress %x prune outs(%d, %m)
     : tensor<8x64xi8> -> tensor<8x32xi8>, tensor<8x128xi8>
  return
}

// -----

func.func @f(%x: tensor<8x64xi8>, %d: tensor<8x32xi8>, %m: tensor<1x64xi8>) {
  // expected-error @below {{the metadata must have 128 columns for each 128 of the source's}}
  %r:2 = fp8gemm.compress %x prune outs(%d, %m)
     : tensor<8x64xi8> -> tensor<8x32xi8>, tensor<1x64xi8>
  return
}

// -----

func.func @f(%x: tensor<8x64xi8>, %d: tensor<8x32xi8>, %m: tensor<1x128xi8>, %v: tensor<8x2xi32>) {
  // expected-error @below {{the list of violations must have 1 column}}
  %r:3 = fp8gemm.compress %x outs(%d, %m, %v)
     : tensor<8x64xi8> -> tensor<8x32xi8>, tensor<1x128xi8>, tensor<8x2xi32>
  return
}

// -----

func.func @f(%x: tensor<8x64xi8>, %d: tensor<8x32xi8>, %m: tensor<1x128xi8>) {
  // expected-error @below {{needs a result of each destination's type}}
  %r = "fp8gemm.compress"(%x, %d, %m) <{prune}>
     : (tensor<8x64xi8>, tensor<8x32xi8>, tensor<1x128xi8>) -> tensor<8x32xi8>
  return
}
