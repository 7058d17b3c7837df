// RUN: fp8-opt %s --split-input-file --verify-diagnostics

func.func @f() {
  // expected-error @below {{attribute 'math_groups' failed to satisfy constraint}}
  fp8gemm.warp_groups math(4) {
  ^bb0(%group: i32):
  } operands {
  ^bb0:
  } scales {
  ^bb0:
  }
  return
}

// -----

func.func @f() {
  // expected-error @below {{needs an i32 argument for the math group, and no other}}
  fp8gemm.warp_groups math(1) {
  ^bb0:
  } operands {
  ^bb0:
  } scales {
  ^bb0:
  }
  return
}

// -----

func.func @f() {
  // expected-error @below {{needs an i32 argument for the math group, and no other}}
  fp8gemm.warp_groups math(1) {
  ^bb0(%group: i32):
  } operands {
  ^bb0(%group: i32):
  } scales {
  ^bb0:
  }
  return
}

// -----

func.func @f() {
  // expected-error @below {{needs the registers of both sides or of neither}}
  fp8gemm.warp_groups attributes {math_registers = 232} math(1) {
  ^bb0(%group: i32):
  } operands {
  ^bb0:
  } scales {
  ^bb0:
  }
  return
}

// -----

func.func @f() {
  // expected-error @below {{attribute 'depth' failed to satisfy constraint}}
  %c = fp8gemm.channel.create stages 0 : <<64xf32>>
  return
}

// -----

func.func @f(%c: !fp8gemm.channel<<64xf32>>) {
  // expected-error @below {{the tiles are the channel's}}
  %slot, %t = "fp8gemm.channel.wait"(%c) : (!fp8gemm.channel<<64xf32>>) -> (!fp8gemm.slot, !fp8gemm.tile<8xf32>)
  return
}

// -----

func.func @f(%m: !fp8gemm.matrix<?x?xf8E4M3FN>, %t: !fp8gemm.tile<64x128xf8E5M2>,
             %slot: !fp8gemm.slot, %i: i32) {
  // expected-error @below {{needs a tile of the matrix's element type}}
  fp8gemm.async.load %m[%i, %i] into %t signal %slot
    : <?x?xf8E4M3FN>, <64x128xf8E5M2>, !fp8gemm.slot
  return
}

// -----

func.func @f(%m: !fp8gemm.matrix<?x?xf8E4M3FN>, %t: !fp8gemm.tile<64x64xf8E4M3FN>,
             %slot: !fp8gemm.slot, %i: i32) {
  // expected-error @below {{needs a tile 128 deep, of which each CTA loads a multiple of 8 rows}}
  fp8gemm.async.load %m[%i, %i] into %t signal %slot
    : <?x?xf8E4M3FN>, <64x64xf8E4M3FN>, !fp8gemm.slot
  return
}

// -----

func.func @f(%m: !fp8gemm.matrix<?x?xf8E4M3FN>, %t: !fp8gemm.tile<24x128xf8E4M3FN>,
             %slot: !fp8gemm.slot, %i: i32) {
  // expected-error @below {{needs a tile 128 deep, of which each CTA loads a multiple of 8 rows}}
  fp8gemm.async.load %m[%i, %i] into %t signal %slot {multicast = 2}
    : <?x?xf8E4M3FN>, <24x128xf8E4M3FN>, !fp8gemm.slot
  return
}

// -----

func.func @f(%a: !fp8gemm.tile<64x128xf8E4M3FN>) {
  // expected-error @below {{must give f32}}
  %p = fp8gemm.async.mma %a, %a : <64x128xf8E4M3FN>, <64x128xf8E4M3FN> -> <vector<64x64xf16>>
  return
}

// -----

func.func @f(%a: !fp8gemm.tile<64x128xf8E4M3FN>) {
  // expected-error @below {{cannot multiply}}
  %p = fp8gemm.async.mma %a, %a : <64x128xf8E4M3FN>, <64x128xf8E4M3FN> -> <vector<64x8xf32>>
  return
}

// -----

func.func @f(%v: vector<64x64xf32>, %m: !fp8gemm.matrix<?x?xf32>, %buffer: !llvm.ptr<3>, %i: i32) {
  // expected-error @below {{needs rows of 8, 16, 32, 64 or 128 elements and at most 128 bytes}}
  fp8gemm.async.store %v, %m[%i, %i] via %buffer : vector<64x64xf32>, <?x?xf32>
  return
}

// -----

func.func @f(%v: vector<64x32xf32>, %m: !fp8gemm.matrix<?x?xf16>, %buffer: !llvm.ptr<3>, %i: i32) {
  // expected-error @below {{needs one element type}}
  fp8gemm.async.store %v, %m[%i, %i] via %buffer : vector<64x32xf32>, <?x?xf16>
  return
}

// -----

func.func @f(%v: vector<64x32xf16>, %m: !fp8gemm.matrix<?x?xf16>, %buffer: !llvm.ptr<3>, %i: i32) {
  // expected-error @below {{can add only f32}}
  fp8gemm.async.store add %v, %m[%i, %i] via %buffer : vector<64x32xf16>, <?x?xf16>
  return
}

// -----

func.func @f(%m: !fp8gemm.matrix<?x?xi8>, %i: i32, %tile: !fp8gemm.tile<64x128xi8, sparse>, %slot: !fp8gemm.slot) {
  // expected-error @below {{needs metadata for a sparse tile, and for no other}}
  fp8gemm.async.load %m[%i, %i] into %tile signal %slot : <?x?xi8>, <64x128xi8, sparse>, !fp8gemm.slot
  return
}

// -----

func.func @f(%m: !fp8gemm.matrix<?x?xi8>, %i: i32, %tile: !fp8gemm.tile<64x128xi8>, %slot: !fp8gemm.slot) {
  // expected-error @below {{needs metadata for a sparse tile, and for no other}}
  fp8gemm.async.load %m[%i, %i] sparse(%m : !fp8gemm.matrix<?x?xi8>) into %tile signal %slot
    : <?x?xi8>, <64x128xi8>, !fp8gemm.slot
  return
}

// -----

func.func @f(%m: !fp8gemm.matrix<?x?xi8>, %i: i32, %tile: !fp8gemm.tile<64x128xi8, sparse>, %slot: !fp8gemm.slot) {
  // expected-error @below {{of which each CTA loads a multiple of 64 rows}}
  fp8gemm.async.load %m[%i, %i] sparse(%m : !fp8gemm.matrix<?x?xi8>) into %tile signal %slot {multicast = 2}
    : <?x?xi8>, <64x128xi8, sparse>, !fp8gemm.slot
  return
}

// -----

func.func @f(%a: !fp8gemm.tile<64x128xi8>) {
  // expected-error @below {{must give i32}}
  %p = fp8gemm.async.mma %a, %a : <64x128xi8>, <64x128xi8> -> <vector<64x64xf32>>
  return
}

// -----

func.func @f(%v: vector<64x24xi8>, %m: !fp8gemm.matrix<?x?xi8>, %i: i32, %buffer: !llvm.ptr<3>) {
  // expected-error @below {{needs rows of 8, 16, 32, 64 or 128 elements}}
  fp8gemm.async.store %v, %m[%i, %i] via %buffer : vector<64x24xi8>, <?x?xi8>
  return
}
