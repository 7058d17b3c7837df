// RUN: %{with-preamble} %s | fp8-opt --split-input-file --verify-diagnostics

func.func @f(%i: i32) {
  // expected-error @below {{needs four i32 arguments}}
  fp8gemm.for_each_tile in [%i, %i, %i] {
  ^bb0(%row: i32):
  }
  return
}

// -----

func.func @f(%m: !matrix, %i: i32) {
  // expected-error @below {{must be scale tile}}
  %t = fp8gemm.tile.load_scales %m[%i, %i] block [1, 128] step 1 : <?x?xf32> -> !fp8_64x128
  return
}

// -----

func.func @f(%a: !fp8_64x128, %i: i32) {
  // expected-error @below {{cannot take '!fp8gemm.tile<64x128xf8E5M2, shared<swizzle = 128>>' from '!fp8gemm.tile<64x128xf8E4M3FN, shared<swizzle = 128>>' at K = 0}}
  %s = fp8gemm.tile.slice %a[%i, 0] : !fp8_64x128 -> <64x128xf8E5M2, shared<swizzle = 128>>
  return
}

// -----

func.func @f(%a: !fp8_64x128, %i: i32) {
  // expected-error @below {{cannot take '!fp8gemm.tile<128x128xf8E4M3FN, shared<swizzle = 128>>' from '!fp8gemm.tile<64x128xf8E4M3FN, shared<swizzle = 128>>' at K = 0}}
  %s = fp8gemm.tile.slice %a[%i, 0] : !fp8_64x128 -> !fp8_128x128
  return
}

// -----

func.func @f(%a: !fp8_64x128, %i: i32) {
  // expected-error @below {{cannot take '!fp8gemm.tile<64x32xf8E4M3FN, shared<swizzle = 128>>' from '!fp8gemm.tile<64x128xf8E4M3FN, shared<swizzle = 128>>' at K = 16}}
  %s = fp8gemm.tile.slice %a[%i, 16] : !fp8_64x128 -> <64x32xf8E4M3FN, shared<swizzle = 128>>
  return
}

// -----

func.func @f(%a: !fp8_64x128, %i: i32) {
  // expected-error @below {{cannot take '!fp8gemm.tile<64x64xf8E4M3FN, shared<swizzle = 128>>' from '!fp8gemm.tile<64x128xf8E4M3FN, shared<swizzle = 128>>' at K = 96}}
  %s = fp8gemm.tile.slice %a[%i, 96] : !fp8_64x128 -> <64x64xf8E4M3FN, shared<swizzle = 128>>
  return
}

// -----

func.func @f(%a: !fp8_64x128, %sum: tensor<64x64xf32>, %i: i32) {
  // expected-error @below {{needs a block for each scale}}
  %d = fp8gemm.tile.scaled_mma %a, %a, %sum at [%i, %i, %i] using(#wgmma) {b_block = #fp8gemm<block[1, 128]>}
     : !fp8_64x128, !fp8_64x128 -> tensor<64x64xf32>
  return
}

// -----

func.func @f(%a: !fp8_64x128, %sum: tensor<64x8xf32>, %i: i32) {
  // expected-error @below {{cannot multiply}}
  %d = fp8gemm.tile.scaled_mma %a, %a, %sum at [%i, %i, %i] using(#wgmma)
     : !fp8_64x128, !fp8_64x128 -> tensor<64x8xf32>
  return
}

// -----

func.func @f(%a: !fp8_64x128, %b: !fp8gemm.tile<64x32xf8E4M3FN, shared<swizzle = 32>>) {
  // expected-error @below {{cannot multiply '!fp8gemm.tile<64x128xf8E4M3FN, shared<swizzle = 128>>' by the transpose of '!fp8gemm.tile<64x32xf8E4M3FN, shared<swizzle = 32>>'}}
  %d = fp8gemm.tile.mma %a, %b using(#wgmma) : !fp8_64x128, <64x32xf8E4M3FN, shared<swizzle = 32>> -> tensor<64x64xf32>
  return
}

// -----

func.func @f(%a: !fp8_64x128) {
  // expected-error @below {{must be f32 or i32 tile in registers}}
  %d = fp8gemm.tile.mma %a, %a using(#wgmma) : !fp8_64x128, !fp8_64x128 -> tensor<64x64xf16>
  return
}

// -----

func.func @f(%v: tensor<64x64xf32>) {
  // expected-error @below {{needs a result for each operand}}
  %d:2 = fp8gemm.tile.reduce_split_k %v over 2 : (tensor<64x64xf32>) -> (tensor<64x64xf32>, tensor<64x64xf32>)
  return
}

// -----

func.func @f(%v: tensor<64x32xf32>) {
  // expected-error @below {{cannot take 'tensor<32x8xf32>' from 'tensor<64x32xf32>' at column 0}}
  %e = fp8gemm.tile.extract %v[0] : tensor<64x32xf32> -> tensor<32x8xf32>
  return
}

// -----

func.func @f(%v: tensor<64x32xf32>) {
  // expected-error @below {{cannot take 'tensor<64x8xf32>' from 'tensor<64x32xf32>' at column 4}}
  %e = fp8gemm.tile.extract %v[4] : tensor<64x32xf32> -> tensor<64x8xf32>
  return
}

// -----

func.func @f(%v: tensor<64x32xf32>) {
  // expected-error @below {{cannot take 'tensor<64x16xf32>' from 'tensor<64x32xf32>' at column 24}}
  %e = fp8gemm.tile.extract %v[24] : tensor<64x32xf32> -> tensor<64x16xf32>
  return
}

// -----

func.func @f(%m: !fp8gemm.matrix<?x?xbf16>, %i: i32) {
  // expected-error @below {{needs one element type}}
  %d = fp8gemm.tile.read %m[%i, %i] : <?x?xbf16> -> tensor<64x64xf32>
  return
}

// -----

func.func @f(%v: tensor<64x64xf32>, %m: !fp8gemm.matrix<?x?xbf16>, %i: i32) {
  // expected-error @below {{needs one element type}}
  fp8gemm.tile.store %v, %m[%i, %i] : tensor<64x64xf32>, <?x?xbf16>
  return
}

// -----

func.func @f(%v: tensor<64x64xbf16>, %m: !fp8gemm.matrix<?x?xbf16>, %i: i32) {
  // expected-error @below {{can add only f32 and i32}}
  fp8gemm.tile.store add %v, %m[%i, %i] : tensor<64x64xbf16>, <?x?xbf16>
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

func.func @f(%a: !sparse_64x128, %i: i32) {
  // expected-error @below {{cannot take '!fp8gemm.tile<64x64xi8, shared<swizzle = 128>>' from '!fp8gemm.tile<64x128xi8, shared<swizzle = 64, sparse = true>>'}}
  %s = fp8gemm.tile.slice %a[%i, 0] : !sparse_64x128 -> <64x64xi8, shared<swizzle = 128>>
  return
}

// -----

func.func @f(%a: !sparse_64x128, %i: i32) {
  // expected-error @below {{from '!fp8gemm.tile<64x128xi8, shared<swizzle = 64, sparse = true>>' at K = 32}}
  %s = fp8gemm.tile.slice %a[%i, 32] : !sparse_64x128 -> <64x64xi8, shared<swizzle = 32, sparse = true>>
  return
}

// -----

func.func @f(%a: !i8_64x128, %b: !fp8gemm.tile<8x128xf8E5M2, shared<swizzle = 128>>) {
  // expected-error @below {{cannot give '!fp8gemm.tile<64x128xi8, shared<swizzle = 128>>' and '!fp8gemm.tile<8x128xf8E5M2, shared<swizzle = 128>>' to #fp8gemm.mma<}}
  %d = fp8gemm.tile.mma %a, %b using(#wgmma_i8) : !i8_64x128, <8x128xf8E5M2, shared<swizzle = 128>> -> tensor<64x8xi32>
  return
}

// -----

func.func @f(%a: !sparse_64x128) {
  // expected-error @below {{sparse = true>>' to #fp8gemm.mma<}}
  %d = fp8gemm.tile.mma %a, %a using(#wgmma_sparse) : !sparse_64x128, !sparse_64x128 -> tensor<64x64xi32>
  return
}

// -----

func.func @f(%a: !i8_64x128) {
  // expected-error @below {{must give 'i32'}}
  %d = fp8gemm.tile.mma %a, %a using(#wgmma_i8) : !i8_64x128, !i8_64x128 -> tensor<64x64xf32>
  return
}

// -----

func.func @f(%a: !fp8gemm.tile<64x128xf8E5M2, shared<swizzle = 128>>) {
  // expected-error @below {{must give 'f32'}}
  %d = fp8gemm.tile.mma %a, %a using(#wgmma) : !fp8gemm.tile<64x128xf8E5M2, shared<swizzle = 128>>, <64x128xf8E5M2, shared<swizzle = 128>> -> tensor<64x64xi32>
  return
}

// -----

func.func @f(%i: i32) {
  // expected-error @below {{must be i32 tile in registers}}
  %d = fp8gemm.tile.iota %i over rows : tensor<64x32xf32>
  return
}

// -----

func.func @f(%v: tensor<64x32xf32>) {
  // expected-error @below {{needs a result for each operand}}
  %d = fp8gemm.tile.reduce max %v, %v block [1, 32]
     : (tensor<64x32xf32>, tensor<64x32xf32>) -> tensor<64x32xf32>
  return
}

// -----

func.func @f(%v: tensor<64x32xf32>) {
  // expected-error @below {{of quantized elements}}
  %s = fp8gemm.tile.fit_scale %v for f16 : tensor<64x32xf32> -> tensor<64x32xf32>
  return
}

// -----

func.func @f(%v: tensor<64x32xf32>) {
  // expected-error @below {{must be tile of scales in registers}}
  %s = fp8gemm.tile.fit_scale %v for i8 : tensor<64x32xf32> -> tensor<64x32xbf16>
  return
}

// -----

func.func @f(%v: tensor<64x32xf32>) {
  // expected-error @below {{must be 8-bit tile in registers}}
  %q = fp8gemm.tile.narrow %v, %v : tensor<64x32xf32> -> tensor<64x32xbf16>
  return
}

// -----

func.func @f(%v: tensor<64x32xf32>, %m: !fp8gemm.matrix<?x?xf8E8M0FNU>, %i: i32) {
  // expected-error @below {{needs one element type}}
  fp8gemm.tile.store_blocks %v, %m[%i, %i] block [1, 32] : tensor<64x32xf32>, <?x?xf8E8M0FNU>
  return
}

// -----

func.func @f(%a: !fp8_64x128) {
  // expected-error @below {{cannot give}}
  %d = fp8gemm.tile.mma %a, %a using(#wgmma_i8) : !fp8_64x128, !fp8_64x128 -> tensor<64x64xi32>
  return
}

// -----

#from_shared = #fp8gemm.mma<wgmma, m = 64, k = 16, a = bf16 in shared, b = bf16 in shared, accumulator = f32 in registers>
!b = !fp8gemm.tile<64x64xbf16, shared<swizzle = 128>>

func.func @f(%a: tensor<64x64xbf16>, %b: !b) {
  // expected-error @below {{cannot give 'tensor<64x64xbf16>'}}
  %d = fp8gemm.tile.mma %a, %b using(#from_shared) : tensor<64x64xbf16>, !b -> tensor<64x64xf32>
  return
}

// -----

func.func @f(%a: !fp8_64x128) {
  // expected-error @below {{needs a dense tile of one CTA with the shape and the elements of 'tensor<64x128xbf16>'}}
  %r = fp8gemm.tile.to_registers %a : !fp8_64x128 -> tensor<64x128xbf16>
  return
}

// -----

func.func @f(%a: !sparse_64x128) {
  // expected-error @below {{needs a dense tile of one CTA}}
  %r = fp8gemm.tile.to_registers %a : !sparse_64x128 -> tensor<64x128xi8>
  return
}

// -----

func.func @f(%v: tensor<32x128xi8>) {
  // expected-error @below {{needs a dense tile of one CTA with the shape}}
  %t = fp8gemm.tile.to_shared %v : tensor<32x128xi8> -> !i8_64x128
  return
}

// -----

func.func @f(%m: !matrix, %i: i32) {
  // expected-error @below {{needs a layout in which a thread holds 8 adjacent rows}}
  %v = fp8gemm.tile.read %m[%i, %i] run 8 along rows : !matrix -> tensor<8x64xf32, #runs_of_8>
  return
}

// -----

func.func @f(%v: tensor<8x64xf32, #runs_of_8>, %m: !matrix, %i: i32) {
  // expected-error @below {{needs a layout in which a thread holds 16 adjacent columns}}
  fp8gemm.tile.store %v, %m[%i, %i] run 16 : tensor<8x64xf32, #runs_of_8>, !matrix
  return
}

// -----

func.func @f(%v: tensor<64x64xf32>, %m: !matrix, %i: i32) {
  // expected-error @below {{cannot add whole runs}}
  fp8gemm.tile.store add %v, %m[%i, %i] run 8 : tensor<64x64xf32>, !matrix
  return
}

// -----

func.func @f(%m: !matrix, %i: i32) {
  // expected-error @below {{needs one element type}}
  %v = fp8gemm.tile.read_blocks %m[%i, %i] block [1, 64] step [1, 64] : !matrix -> tensor<64x64xbf16>
  return
}

// -----

func.func @f(%v: tensor<64x64xi32>, %m: !fp8gemm.matrix<?x?xi32>, %i: i32) {
  // expected-error @below {{can keep the maximum only of f32}}
  fp8gemm.tile.store_blocks max %v, %m[%i, %i] block [1, 64] : tensor<64x64xi32>, <?x?xi32>
  return
}

// -----

func.func @f(%v: tensor<64x64xf32>) {
  // expected-error @below {{takes i32 for `umin`, and else f32}}
  %r = fp8gemm.tile.reduce umin %v block [1, *] : (tensor<64x64xf32>) -> tensor<64x64xf32>
  return
}

// -----

func.func @f(%v: tensor<64x64xi32>) {
  // expected-error @below {{takes i32 for `umin`, and else f32}}
  %r = fp8gemm.tile.reduce max %v block [1, *] : (tensor<64x64xi32>) -> tensor<64x64xi32>
  return
}

// -----

func.func @f(%v: tensor<8x64xi8>, %i: i32) {
  // expected-error @below {{must give 4 values, a byte and a column for each 8 columns}}
  %r:3 = fp8gemm.tile.compress %v at %i inside [%i, %i]
    : tensor<8x64xi8> -> tensor<8x32xi8>, tensor<8x16xi8>, tensor<8x8xi32>
  return
}

// -----

func.func @f(%v: tensor<64x64xi8, #fragment>, %i: i32) {
  // expected-error @below {{needs a layout in which a thread holds 8 adjacent columns}}
  %r:3 = fp8gemm.tile.compress %v at %i inside [%i, %i]
    : tensor<64x64xi8, #fragment> -> tensor<64x32xi8>, tensor<64x8xi8>, tensor<64x8xi32>
  return
}

// -----

func.func @f(%m: !fp8gemm.matrix<?x?xf32>) {
  // expected-error @below {{a view of its elements with a static count of columns}}
  %view = fp8gemm.matrix.cycle %m from 0 period 8 : !fp8gemm.matrix<?x?xf32> -> !fp8gemm.matrix<?x?xf32>
  return
}

// -----

func.func @f(%m: !fp8gemm.matrix<?x?xf32>, %ids: !fp8gemm.matrix<?xf32>) {
  // expected-error @below {{needs ids of i32 or i64}}
  %taken = fp8gemm.matrix.take %m rows at %ids : !fp8gemm.matrix<?x?xf32>, !fp8gemm.matrix<?xf32>
  return
}

// -----

func.func @f(%m: !fp8gemm.matrix<?x?xf32>, %ids: !fp8gemm.matrix<?xi32>) {
  %once = fp8gemm.matrix.take %m rows at %ids : !fp8gemm.matrix<?x?xf32>, !fp8gemm.matrix<?xi32>
  // expected-error @below {{cannot take from what has been taken}}
  %twice = fp8gemm.matrix.take %once rows at %ids : !fp8gemm.matrix<?x?xf32>, !fp8gemm.matrix<?xi32>
  return
}

// -----

func.func @f(%i: i32, %ids: !fp8gemm.matrix<?xi32>) {
  // expected-error @below {{cannot stop at the first tile with row ids}}
  fp8gemm.for_each_tile first in [%i, %i, %i] groups(%i, row_ids %ids : !fp8gemm.matrix<?xi32>) {
  ^bb0(%row: i32, %column: i32, %begin: i32, %end: i32, %group: i32, %group_end: i32):
  }
  return
}

// -----

func.func @f(%m: !fp8gemm.matrix<?x?xf32>, %i: i32) {
  // expected-error @below {{needs a run and its axis together}}
  %v = fp8gemm.tile.read %m[%i, %i] {run = 4} : <?x?xf32> -> tensor<64x64xf32>
  return
}

// -----

func.func @f(%v: tensor<64x64xbf16>) {
  // expected-error @below {{needs one layout of four warps for both tiles}}
  %r = fp8gemm.tile.amax %v : tensor<64x64xbf16> -> tensor<64x64xf32>
  return
}

// -----

#pairs = #fp8gemm.register_layout<elements = [[0, 1]], lanes = [[1, 0], [2, 0], [4, 0], [8, 0], [16, 0]], warps = []>
func.func @f(%v: tensor<32x2xf32, #pairs>) {
  // expected-error @below {{needs a layout in which a thread holds 2 adjacent rows}}
  %r = fp8gemm.tile.narrow turned %v : tensor<32x2xf32, #pairs> -> tensor<32x2xf8E4M3FN, #pairs>
  return
}

// -----

#pairs = #fp8gemm.register_layout<elements = [[1, 0]], lanes = [[0, 1], [0, 2], [0, 4], [0, 8], [0, 16]], warps = []>
func.func @f(%v: tensor<2x32xbf16, #pairs>) {
  // expected-error @below {{needs a layout in which a thread holds 2 adjacent columns}}
  %r = fp8gemm.tile.narrow %v : tensor<2x32xbf16, #pairs> -> tensor<2x32xf8E4M3FN, #pairs>
  return
}

// -----

func.func @f(%v: tensor<64x64xf32>) {
  // expected-error @below {{stores an operand, or else one scale of f32}}
  %r = fp8gemm.tile.to_shared %v : tensor<64x64xf32> -> !fp8gemm.tile<64xf32, shared>
  return
}
