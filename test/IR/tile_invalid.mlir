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
  %d:2 = fp8gemm.tile.reduce_split_k %v over 2 : (vector<64x64xf32>) -> (vector<64x64xf32>, vector<64x64xf32>)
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

// -----

func.func @f(%i: i32) {
  // expected-error @below {{needs a grouping, its count and its values together}}
  fp8gemm.for_each_tile in [%i, %i, %i] groups(%i, counts) {
  ^bb0(%row: i32, %column: i32, %begin: i32, %end: i32, %group: i32, %group_end: i32):
  }
  return
}

// -----

func.func @f(%i: i32) {
  // expected-error @below {{needs a grouping, its count and its values together}}
  fp8gemm.for_each_tile in [%i, %i, %i] attributes {grouping = 3 : i32} {
  ^bb0(%row: i32, %column: i32, %begin: i32, %end: i32, %group: i32, %group_end: i32):
  }
  return
}

// -----

func.func @f(%i: i32, %g: !fp8gemm.matrix<4xf32>) {
  // expected-error @below {{needs group values that are integers}}
  fp8gemm.for_each_tile in [%i, %i, %i] groups(%i, ends %g : !fp8gemm.matrix<4xf32>) {
  ^bb0(%row: i32, %column: i32, %begin: i32, %end: i32, %group: i32, %group_end: i32):
  }
  return
}

// -----

func.func @f(%i: i32) {
  // expected-error @below {{with groups, also the group and its end}}
  fp8gemm.for_each_tile in [%i, %i, %i] groups(%i, masked) {
  ^bb0(%row: i32, %column: i32, %begin: i32, %end: i32):
  }
  return
}

// -----

func.func @f(%m: !fp8gemm.matrix<8x8xf32>, %i: i32) {
  // expected-error @below {{must be matrix of rank 3}}
  %g = fp8gemm.matrix.group %m[%i] : <8x8xf32>
  return
}

// -----

func.func @f(%m: !fp8gemm.matrix<4x8x8xf32>, %i: i32) {
  // expected-error @below {{must be matrix of rank 2}}
  %c = fp8gemm.matrix.clip %m rows to %i : <4x8x8xf32>
  return
}

// -----

func.func @f(%m: !fp8gemm.matrix<4x8xf32>) {
  // expected-error @below {{the result is the transpose}}
  %t = "fp8gemm.matrix.transpose"(%m) : (!fp8gemm.matrix<4x8xf32>) -> !fp8gemm.matrix<4x8xf32>
  return
}

// -----

func.func @f(%a: !fp8gemm.tile<64x128xi8, sparse>, %i: i32) {
  // expected-error @below {{cannot take '!fp8gemm.tile<64x64xi8>' from '!fp8gemm.tile<64x128xi8, sparse>'}}
  %s = fp8gemm.tile.slice %a[%i, 0] : <64x128xi8, sparse> -> <64x64xi8>
  return
}

// -----

func.func @f(%a: !fp8gemm.tile<64x128xi8, sparse>, %i: i32) {
  // expected-error @below {{from '!fp8gemm.tile<64x128xi8, sparse>' at K = 32}}
  %s = fp8gemm.tile.slice %a[%i, 32] : <64x128xi8, sparse> -> <64x64xi8, sparse>
  return
}

// -----

func.func @f(%a: !fp8gemm.tile<64x128xi8>, %b: !fp8gemm.tile<8x128xf8E5M2>) {
  // expected-error @below {{needs both operands FP8 or both i8}}
  %d = fp8gemm.tile.mma %a, %b : <64x128xi8>, <8x128xf8E5M2> -> vector<64x8xi32>
  return
}

// -----

func.func @f(%a: !fp8gemm.tile<64x128xi8, sparse>) {
  // expected-error @below {{and the second dense}}
  %d = fp8gemm.tile.mma %a, %a : <64x128xi8, sparse>, <64x128xi8, sparse> -> vector<64x64xi32>
  return
}

// -----

func.func @f(%a: !fp8gemm.tile<64x128xi8>) {
  // expected-error @below {{must give i32}}
  %d = fp8gemm.tile.mma %a, %a : <64x128xi8>, <64x128xi8> -> vector<64x64xf32>
  return
}

// -----

func.func @f(%a: !fp8gemm.tile<64x128xf8E5M2>) {
  // expected-error @below {{must give f32}}
  %d = fp8gemm.tile.mma %a, %a : <64x128xf8E5M2>, <64x128xf8E5M2> -> vector<64x64xi32>
  return
}

// -----

func.func @f(%i: i32) {
  // expected-error @below {{must be i32 tile in registers}}
  %d = fp8gemm.tile.iota %i over rows : vector<64x32xf32>
  return
}

// -----

func.func @f(%v: vector<64x32xf32>) {
  // expected-error @below {{needs a result for each operand}}
  %d = fp8gemm.tile.reduce max %v, %v over columns span 32
     : (vector<64x32xf32>, vector<64x32xf32>) -> vector<64x32xf32>
  return
}

// -----

func.func @f(%v: vector<64x32xf32>) {
  // expected-error @below {{needs a span that is a multiple of 16 rows or of 8 columns}}
  %d = fp8gemm.tile.reduce sum %v over rows span 8 : (vector<64x32xf32>) -> vector<64x32xf32>
  return
}

// -----

func.func @f(%v: vector<64x32xf32>) {
  // expected-error @below {{needs a span that is a multiple of 16 rows or of 8 columns}}
  %d = fp8gemm.tile.reduce sum %v over columns span 12 : (vector<64x32xf32>) -> vector<64x32xf32>
  return
}

// -----

func.func @f(%v: vector<64x32xf32>) {
  // expected-error @below {{of an operand's elements}}
  %s = fp8gemm.tile.fit_scale %v for f16 : vector<64x32xf32> -> vector<64x32xf32>
  return
}

// -----

func.func @f(%v: vector<64x32xf32>) {
  // expected-error @below {{must be tile of scales in registers}}
  %s = fp8gemm.tile.fit_scale %v for i8 : vector<64x32xf32> -> vector<64x32xbf16>
  return
}

// -----

func.func @f(%v: vector<64x32xf32>) {
  // expected-error @below {{must be 8-bit tile in registers}}
  %q = fp8gemm.tile.narrow %v, %v : vector<64x32xf32> -> vector<64x32xbf16>
  return
}

// -----

func.func @f(%v: vector<64x32xf32>, %m: !fp8gemm.matrix<?x?xf8E8M0FNU>, %i: i32) {
  // expected-error @below {{needs one element type}}
  fp8gemm.tile.store_blocks %v, %m[%i, %i] over columns span 32 : vector<64x32xf32>, <?x?xf8E8M0FNU>
  return
}
