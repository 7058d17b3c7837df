// RUN: %{with-preamble} %s | fp8-opt --split-input-file --verify-diagnostics

func.func @f() {
  // expected-error @below {{attribute 'stages' failed to satisfy constraint}}
  %c = fp8gemm.channel.create stages 0 : <!fp8_64x128>
  return
}

// -----

func.func @f(%c: !fp8gemm.channel<!fp8_64x128>) {
  // expected-error @below {{the tiles are the channel's}}
  %slot, %t = "fp8gemm.channel.wait"(%c) : (!fp8gemm.channel<!fp8_64x128>) -> (!fp8gemm.slot, !i8_64x128)
  return
}

// -----

func.func @f(%m: !fp8gemm.matrix<?x?xf8E4M3FN>, %t: !fp8gemm.tile<64x128xf8E5M2, shared<swizzle = 128>>,
             %slot: !fp8gemm.slot, %i: i32) {
  // expected-error @below {{needs a tile of the matrix's element type}}
  fp8gemm.async.load %m[%i, %i] into %t signal %slot by tma
    : <?x?xf8E4M3FN>, <64x128xf8E5M2, shared<swizzle = 128>>, !fp8gemm.slot
  return
}

// -----

func.func @f(%m: !fp8gemm.matrix<?x?xf8E4M3FN>, %t: !fp8gemm.tile<64x64xf8E4M3FN, shared<swizzle = 128>>,
             %slot: !fp8gemm.slot, %i: i32) {
  // expected-error @below {{needs a tile of whole panels, of which each CTA loads a multiple of 8 rows}}
  fp8gemm.async.load %m[%i, %i] into %t signal %slot by tma
    : <?x?xf8E4M3FN>, <64x64xf8E4M3FN, shared<swizzle = 128>>, !fp8gemm.slot
  return
}

// -----

func.func @f(%m: !fp8gemm.matrix<?x?xf8E4M3FN>, %t: !fp8gemm.tile<24x128xf8E4M3FN, shared<swizzle = 128>>,
             %slot: !fp8gemm.slot, %i: i32) {
  // expected-error @below {{needs a tile of whole panels, of which each CTA loads a multiple of 8 rows}}
  fp8gemm.async.load %m[%i, %i] into %t signal %slot by tma {multicast = 2}
    : <?x?xf8E4M3FN>, <24x128xf8E4M3FN, shared<swizzle = 128>>, !fp8gemm.slot
  return
}

// -----

func.func @f(%a: !fp8_64x128) {
  // expected-error @below {{must give 'f32'}}
  %p = fp8gemm.async.mma %a, %a using(#wgmma) : !fp8_64x128, !fp8_64x128 -> <tensor<64x64xf16>>
  return
}

// -----

func.func @f(%a: !fp8_64x128) {
  // expected-error @below {{cannot multiply}}
  %p = fp8gemm.async.mma %a, %a using(#wgmma) : !fp8_64x128, !fp8_64x128 -> <tensor<64x8xf32>>
  return
}

// -----

func.func @f(%v: tensor<64x64xf32>, %m: !matrix, %buffer: !llvm.ptr<3>, %i: i32) {
  // expected-error @below {{needs rows of 8, 16, 32, 64 or 128 elements and at most 128 bytes}}
  fp8gemm.async.store %v, %m[%i, %i] via %buffer : tensor<64x64xf32>, <?x?xf32>
  return
}

// -----

func.func @f(%v: tensor<64x32xf32>, %m: !fp8gemm.matrix<?x?xf16>, %buffer: !llvm.ptr<3>, %i: i32) {
  // expected-error @below {{needs one element type}}
  fp8gemm.async.store %v, %m[%i, %i] via %buffer : tensor<64x32xf32>, <?x?xf16>
  return
}

// -----

func.func @f(%v: tensor<64x32xf16>, %m: !fp8gemm.matrix<?x?xf16>, %buffer: !llvm.ptr<3>, %i: i32) {
  // expected-error @below {{can add only f32}}
  fp8gemm.async.store add %v, %m[%i, %i] via %buffer : tensor<64x32xf16>, <?x?xf16>
  return
}

// -----

func.func @f(%m: !fp8gemm.matrix<?x?xi8>, %i: i32, %tile: !sparse_64x128, %slot: !fp8gemm.slot) {
  // expected-error @below {{needs metadata for a sparse tile, and for no other}}
  fp8gemm.async.load %m[%i, %i] into %tile signal %slot by tma : <?x?xi8>, !sparse_64x128, !fp8gemm.slot
  return
}

// -----

func.func @f(%m: !fp8gemm.matrix<?x?xi8>, %i: i32, %tile: !i8_64x128, %slot: !fp8gemm.slot) {
  // expected-error @below {{needs metadata for a sparse tile, and for no other}}
  fp8gemm.async.load %m[%i, %i] sparse(%m : !fp8gemm.matrix<?x?xi8>) into %tile signal %slot by tma
    : <?x?xi8>, !i8_64x128, !fp8gemm.slot
  return
}

// -----

func.func @f(%m: !fp8gemm.matrix<?x?xi8>, %i: i32, %tile: !sparse_64x128, %slot: !fp8gemm.slot) {
  // expected-error @below {{of which each CTA loads a multiple of 64 rows}}
  fp8gemm.async.load %m[%i, %i] sparse(%m : !fp8gemm.matrix<?x?xi8>) into %tile signal %slot by tma {multicast = 2}
    : <?x?xi8>, !sparse_64x128, !fp8gemm.slot
  return
}

// -----

func.func @f(%a: !i8_64x128) {
  // expected-error @below {{must give 'i32'}}
  %p = fp8gemm.async.mma %a, %a using(#wgmma_i8) : !i8_64x128, !i8_64x128 -> <tensor<64x64xf32>>
  return
}

// -----

func.func @f(%v: tensor<64x24xi8>, %m: !fp8gemm.matrix<?x?xi8>, %i: i32, %buffer: !llvm.ptr<3>) {
  // expected-error @below {{needs rows of 8, 16, 32, 64 or 128 elements}}
  fp8gemm.async.store %v, %m[%i, %i] via %buffer : tensor<64x24xi8>, <?x?xi8>
  return
}

// -----

func.func @f() {
  // expected-error @below {{must hold one role or more, and nothing else}}
  fp8gemm.warp_specialize {
  }
  return
}

// -----

func.func @f() {
  // expected-error @below {{must hold one role or more, and nothing else}}
  fp8gemm.warp_specialize {
    fp8gemm.role <"math", warps = 4> {}
    %warp = fp8gemm.warp_id
  }
  return
}

// -----

func.func @f() {
  // expected-error @below {{needs the registers of all roles or of none}}
  fp8gemm.warp_specialize {
    fp8gemm.role <"math", warps = 4, registers = 232> {}
    fp8gemm.role <"scales", warps = 1> {}
  }
  return
}

// -----

func.func @f() {
  fp8gemm.warp_specialize {
    fp8gemm.role <"scales", warps = 1> {}
    // expected-error @below {{must start with a warp group, but starts at warp 1}}
    fp8gemm.role <"math", warps = 4> {}
  }
  return
}

// -----

func.func @f() {
  fp8gemm.warp_specialize {
    fp8gemm.role <"scales", warps = 2, registers = 40> {}
    // expected-error @below {{must start with a warp group, but starts at warp 2}}
    fp8gemm.role <"gather", warps = 2, registers = 64> {}
  }
  return
}

// -----

func.func @f() {
  // expected-error @below {{has 33 warps, but a CTA has at most 32}}
  fp8gemm.warp_specialize {
    fp8gemm.role <"math", warps = 16> {}
    fp8gemm.role <"convert", warps = 16> {}
    fp8gemm.role <"scales", warps = 1> {}
  }
  return
}

// -----

func.func @f() {
  // expected-error @below {{expects parent op 'fp8gemm.warp_specialize'}}
  fp8gemm.role <"math", warps = 4> {}
  return
}

// -----

func.func @f(%m: !fp8gemm.matrix<?x?xi8>, %t: !i8_64x128, %slot: !fp8gemm.slot, %i: i32) {
  // expected-error @below {{must go by tma, or by cp_async with no multicast}}
  fp8gemm.async.load %m[%i, %i] into %t signal %slot by window : <?x?xi8>, !i8_64x128, !fp8gemm.slot
  return
}

// -----

func.func @f(%m: !fp8gemm.matrix<?x?xi8>, %t: !i8_64x128, %slot: !fp8gemm.slot, %i: i32) {
  // expected-error @below {{must go by tma, or by cp_async with no multicast}}
  fp8gemm.async.load %m[%i, %i] into %t signal %slot by cp_async {multicast = 2} : <?x?xi8>, !i8_64x128, !fp8gemm.slot
  return
}

// -----

func.func @f(%v: tensor<64x128xbf16>, %t: !i8_64x128) {
  // expected-error @below {{needs a dense tile of one CTA with the shape and the elements of}}
  fp8gemm.async.write %v into %t : tensor<64x128xbf16>, !i8_64x128
  return
}

// -----

func.func @f(%a: !fp8_64x128, %c: tensor<64x64xf32>, %earlier: !fp8gemm.pending<tensor<64x64xf32>>) {
  // expected-error @below {{adds either to an accumulator or to an earlier MMA}}
  %p = fp8gemm.async.mma %a, %a, %c after %earlier using(#wgmma) : !fp8_64x128, !fp8_64x128 -> <tensor<64x64xf32>>
  return
}

// -----

func.func @f(%a: !fp8_64x128) {
  // expected-error @below {{needs an MMA that can be awaited}}
  %p = fp8gemm.async.mma %a, %a using(#tcgen05) : !fp8_64x128, !fp8_64x128 -> <tensor<64x64xf32>>
  return
}

// -----

func.func @f(%m: !matrix, %queue: !fp8gemm.queue, %buffer: !llvm.ptr<3>, %i: i32) {
  // expected-error @below {{needs one element type}}
  %v = fp8gemm.async.read %m[%i, %i] from %queue via %buffer : !matrix -> tensor<64x64xbf16>
  return
}

// -----

func.func @f() {
  // expected-error @below {{needs 98304 registers, but an SM has 65536}}
  fp8gemm.warp_specialize {
    fp8gemm.role <"math", warps = 12, registers = 256> {}
  }
  return
}

// -----

func.func @f(%x: tensor<64x8xf32>) {
  fp8gemm.warp_specialize {
    fp8gemm.role <"math", warps = 4> {
      // expected-error @below {{one row or a multiple of 16 rows of one column}}
      %y = fp8gemm.tile.reduce sum %x block [24, 1] : (tensor<64x8xf32>) -> tensor<64x8xf32>
    }
  }
  return
}
