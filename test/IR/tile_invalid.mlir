// RUN: fp8-opt %s --split-input-file --verify-diagnostics

func.func @f(%i: i32) {
  // expected-error @below {{needs four i32 arguments}}
  fp8gemm.for_each_tile in [%i, %i, %i] {
  ^bb0(%row: i32):
  }
  return
}

// -----

func.func @f(%m: !fp8gemm.matrix<?x?xf8E4M3FN>, %i: i32) {
  // expected-error @below {{must be operand tile}}
  %t = fp8gemm.tile.load %m[%i, %i] : <?x?xf8E4M3FN> -> <64xf32>
  return
}

// -----

func.func @f(%m: !fp8gemm.matrix<?x?xf32>, %i: i32) {
  // expected-error @below {{must be scale tile}}
  %t = fp8gemm.tile.load_scales %m[%i, %i] block [1, 128] step 1 : <?x?xf32> -> <64x128xf8E4M3FN>
  return
}

// -----

func.func @f(%a: !fp8gemm.tile<64x128xf8E4M3FN>, %i: i32) {
  // expected-error @below {{cannot take '!fp8gemm.tile<64x128xf8E5M2>' from '!fp8gemm.tile<64x128xf8E4M3FN>' at K = 0}}
  %s = fp8gemm.tile.slice %a[%i, 0] : <64x128xf8E4M3FN> -> <64x128xf8E5M2>
  return
}

// -----

func.func @f(%a: !fp8gemm.tile<64x128xf8E4M3FN>, %i: i32) {
  // expected-error @below {{cannot take '!fp8gemm.tile<128x128xf8E4M3FN>' from '!fp8gemm.tile<64x128xf8E4M3FN>' at K = 0}}
  %s = fp8gemm.tile.slice %a[%i, 0] : <64x128xf8E4M3FN> -> <128x128xf8E4M3FN>
  return
}

// -----

func.func @f(%a: !fp8gemm.tile<64x128xf8E4M3FN>, %i: i32) {
  // expected-error @below {{cannot take '!fp8gemm.tile<64x32xf8E4M3FN>' from '!fp8gemm.tile<64x128xf8E4M3FN>' at K = 16}}
  %s = fp8gemm.tile.slice %a[%i, 16] : <64x128xf8E4M3FN> -> <64x32xf8E4M3FN>
  return
}

// -----

func.func @f(%a: !fp8gemm.tile<64x128xf8E4M3FN>, %i: i32) {
  // expected-error @below {{cannot take '!fp8gemm.tile<64x64xf8E4M3FN>' from '!fp8gemm.tile<64x128xf8E4M3FN>' at K = 96}}
  %s = fp8gemm.tile.slice %a[%i, 96] : <64x128xf8E4M3FN> -> <64x64xf8E4M3FN>
  return
}

// -----

func.func @f(%a: !fp8gemm.tile<64x128xf8E4M3FN>, %sum: vector<64x64xf32>, %i: i32) {
  // expected-error @below {{needs a block for each scale}}
  %d = fp8gemm.tile.scaled_mma %a, %a, %sum at [%i, %i, %i] {b_block = #fp8gemm<block[1, 128]>}
     : <64x128xf8E4M3FN>, <64x128xf8E4M3FN> -> vector<64x64xf32>
  return
}

// -----

func.func @f(%a: !fp8gemm.tile<64x128xf8E4M3FN>, %sum: vector<64x8xf32>, %i: i32) {
  // expected-error @below {{cannot multiply}}
  %d = fp8gemm.tile.scaled_mma %a, %a, %sum at [%i, %i, %i]
     : <64x128xf8E4M3FN>, <64x128xf8E4M3FN> -> vector<64x8xf32>
  return
}

// -----

func.func @f(%a: !fp8gemm.tile<64x128xf8E4M3FN>, %b: !fp8gemm.tile<64x32xf8E4M3FN>) {
  // expected-error @below {{cannot multiply '!fp8gemm.tile<64x128xf8E4M3FN>' by the transpose of '!fp8gemm.tile<64x32xf8E4M3FN>'}}
  %d = fp8gemm.tile.mma %a, %b : <64x128xf8E4M3FN>, <64x32xf8E4M3FN> -> vector<64x64xf32>
  return
}

// -----

func.func @f(%a: !fp8gemm.tile<64x128xf8E4M3FN>) {
  // expected-error @below {{must be f32 or i32 tile in registers}}
  %d = fp8gemm.tile.mma %a, %a : <64x128xf8E4M3FN>, <64x128xf8E4M3FN> -> vector<64x64xf16>
  return
}

// -----

func.func @f(%s: !fp8gemm.tile<64xf32>, %i: i32) {
  // expected-error @below {{needs a step of 1 or a multiple of 8}}
  %d = fp8gemm.tile.broadcast %s[%i] over rows step 4 : <64xf32> -> vector<64x64xf32>
  return
}

// -----

func.func @f(%v: vector<64x64xf32>) {
  // expected-error @below {{needs a result for each operand}}
  %d:2 = fp8gemm.tile.sum_splits %v over 2 : (vector<64x64xf32>) -> (vector<64x64xf32>, vector<64x64xf32>)
  return
}

// -----

func.func @f(%v: vector<64x32xf32>) {
  // expected-error @below {{cannot take 'vector<32x8xf32>' from 'vector<64x32xf32>' at column 0}}
  %e = fp8gemm.tile.extract %v[0] : vector<64x32xf32> -> vector<32x8xf32>
  return
}

// -----

func.func @f(%v: vector<64x32xf32>) {
  // expected-error @below {{cannot take 'vector<64x8xf32>' from 'vector<64x32xf32>' at column 4}}
  %e = fp8gemm.tile.extract %v[4] : vector<64x32xf32> -> vector<64x8xf32>
  return
}

// -----

func.func @f(%v: vector<64x32xf32>) {
  // expected-error @below {{cannot take 'vector<64x16xf32>' from 'vector<64x32xf32>' at column 24}}
  %e = fp8gemm.tile.extract %v[24] : vector<64x32xf32> -> vector<64x16xf32>
  return
}

// -----

func.func @f(%m: !fp8gemm.matrix<?x?xbf16>, %i: i32) {
  // expected-error @below {{needs one element type}}
  %d = fp8gemm.tile.read %m[%i, %i] : <?x?xbf16> -> vector<64x64xf32>
  return
}

// -----

func.func @f(%v: vector<64x64xf32>, %m: !fp8gemm.matrix<?x?xbf16>, %i: i32) {
  // expected-error @below {{needs one element type}}
  fp8gemm.tile.store %v, %m[%i, %i] : vector<64x64xf32>, <?x?xbf16>
  return
}

// -----

func.func @f(%v: vector<64x64xbf16>, %m: !fp8gemm.matrix<?x?xbf16>, %i: i32) {
  // expected-error @below {{can add only f32 and i32}}
  fp8gemm.tile.store add %v, %m[%i, %i] : vector<64x64xbf16>, <?x?xbf16>
  return
}
