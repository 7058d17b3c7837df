// RUN: fp8-opt %s --split-input-file --verify-diagnostics

func.func @f() {
  // expected-error @below {{attribute 'bytes' failed to satisfy constraint}}
  %p = fp8gemm.shared.alloc 0 align 16
  return
}

// -----

func.func @f() {
  // expected-error @below {{attribute 'alignment' failed to satisfy constraint}}
  %p = fp8gemm.shared.alloc 16 align 2048
  return
}

// -----

func.func @f(%m: !fp8gemm.matrix<8x8xf32>) {
  // expected-error @below {{has no dimension 2}}
  %n = fp8gemm.matrix.size %m[2] : <8x8xf32>
  return
}

// -----

func.func @f(%m: !fp8gemm.matrix<8x8xf32>) {
  // expected-error @below {{has no dimension 2}}
  %n = fp8gemm.matrix.stride %m[2] : <8x8xf32>
  return
}

// -----

func.func @f(%m: !fp8gemm.matrix<8x8xf32>) {
  // expected-error @below {{attribute 'box_rows' failed to satisfy constraint}}
  %map = fp8gemm.matrix.tensor_map %m box [512, 8] : !fp8gemm.matrix<8x8xf32>
  return
}

// -----

func.func @f(%m: !fp8gemm.matrix<8xi32>) {
  // expected-error @below {{must be matrix of rank 2 or matrix of rank 3}}
  %map = fp8gemm.matrix.tensor_map %m box [8, 8] : !fp8gemm.matrix<8xi32>
  return
}

// -----

func.func @f() {
  // expected-error @below {{expects parent op 'fp8gemm.kernel'}}
  %channels = fp8gemm.warp_channel.create 4 stages 1 bytes 64
  return
}
