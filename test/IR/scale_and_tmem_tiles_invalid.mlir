// RUN: %{with-preamble} %s | fp8-opt --split-input-file --verify-diagnostics

// expected-error @below {{a tile with no layout is a vector of f32 scales or of packed ones}}
!bad = !fp8gemm.tile<64xbf16, shared>

// -----

// expected-error @below {{a tile with no layout is a vector of f32 scales or of packed ones}}
!bad = !fp8gemm.tile<64x128xf32, shared>

// -----

// expected-error @below {{a tile in tensor memory has 128 rows and a multiple of 16 columns of f32 or i32}}
!bad = !fp8gemm.tile<64x64xf32, tmem>

// -----

// expected-error @below {{a tile in tensor memory has 128 rows and a multiple of 16 columns of f32 or i32}}
!bad = !fp8gemm.tile<128x24xf32, tmem>

// -----

// expected-error @below {{a tile in tensor memory has 128 rows and a multiple of 16 columns of f32 or i32}}
!bad = !fp8gemm.tile<128x64xbf16, tmem>

// -----

func.func @f(%m: !fp8gemm.matrix<?x?xf8E4M3FN>, %i: i32) {
  // expected-error @below {{must be operand tile}}
  %t = fp8gemm.tile.load %m[%i, %i] : <?x?xf8E4M3FN> -> <64xf32, shared>
  return
}

// -----

func.func @f(%s: !fp8gemm.tile<64xf32, shared>, %i: i32) {
  // expected-error @below {{needs a step of 1 or a multiple of 8}}
  %d = fp8gemm.tile.broadcast %s[%i] over rows step 4 : <64xf32, shared> -> tensor<64x64xf32>
  return
}

// -----

!words = !fp8gemm.tile<64xi32, shared>

func.func @f(%a: !fp8_64x128, %s: !words, %c: tensor<64x64xf32>, %i: i32) {
  // expected-error @below {{needs an MMA that takes scales}}
  %d = fp8gemm.tile.block_mma %a scale(%s[%i] : !words, 32), %a scale(%s[%i] : !words, 32), %c at %i using(#wgmma)
    : !fp8_64x128, !fp8_64x128 -> tensor<64x64xf32>
  return
}

// -----

func.func @f(%m: !fp8gemm.matrix<?x?xbf16>, %t: !fp8gemm.tile<64xf32, shared>, %slot: !fp8gemm.slot, %i: i32) {
  // expected-error @below {{cannot bring these scales by tma}}
  fp8gemm.async.load_scales %m[%i, %i] block [1, 128] step 1 into %t signal %slot by tma
    : <?x?xbf16>, <64xf32, shared>, !fp8gemm.slot
  return
}

// -----

func.func @f(%m: !fp8gemm.matrix<?x?xf8E8M0FNU>, %t: !fp8gemm.tile<64xi32, shared>, %slot: !fp8gemm.slot, %i: i32) {
  // expected-error @below {{cannot bring these scales by registers}}
  fp8gemm.async.load_scales %m[%i, %i] block [1, 128] step 1 into %t signal %slot by registers
    : <?x?xf8E8M0FNU>, <64xi32, shared>, !fp8gemm.slot
  return
}

// -----

func.func @f(%m: !fp8gemm.matrix<?x?xf32>, %t: !fp8gemm.tile<64xf32, shared>, %slot: !fp8gemm.slot, %i: i32) {
  // expected-error @below {{can use a window only in the loop along K}}
  fp8gemm.async.load_scales %m[%i, %i] block [1, 128] step 1 into %t signal %slot by window
    : <?x?xf32>, <64xf32, shared>, !fp8gemm.slot
  return
}

// -----

!words = !fp8gemm.tile<64xi32, shared>
!in_tmem = !fp8gemm.tile<128x128xf32, tmem>

func.func @f(%a: !fp8_128x128, %c: !in_tmem, %s: !words, %keep: i1, %i: i32) {
  // expected-error @below {{needs the scales of both operands if its MMA takes any, and else none}}
  fp8gemm.async.accumulate %a, %a into %c keep %keep at %i scale(%s, %s : !words, !words) using(#tcgen05)
    : !fp8_128x128, !fp8_128x128, !in_tmem
  return
}

// -----

!in_tmem = !fp8gemm.tile<128x128xf32, tmem>

func.func @f(%a: !fp8_128x128, %c: !in_tmem, %keep: i1, %i: i32) {
  // expected-error @below {{needs an MMA that accumulates in tensor memory}}
  fp8gemm.async.accumulate %a, %a into %c keep %keep at %i using(#wgmma) : !fp8_128x128, !fp8_128x128, !in_tmem
  return
}
