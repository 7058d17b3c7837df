// RUN: fp8-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{a matrix has rank 1 to 3, and the element type of an operand}}
!bad = !fp8gemm.matrix<8x8x8x8xf32>

// -----

// expected-error @below {{a matrix has rank 1 to 3, and the element type of an operand}}
!bad = !fp8gemm.matrix<8x8xf64>

// -----

// expected-error @below {{a tile's sizes must be from 1 to 256}}
!bad = !fp8gemm.tile<264x128xf8E4M3FN, shared<swizzle = 128>>

// -----

// expected-error @below {{a tile's sizes must be from 1 to 512}}
!bad = !fp8gemm.tile<?xf32, shared<swizzle = 128>>

// -----

// expected-error @below {{a tile in registers is a tensor}}
!bad = !fp8gemm.tile<64x128xbf16, registers<swizzle = 128>>

// -----

// expected-error @below {{an operand tile has rank 2, and elements of 4, 8 or 16 bits}}
!bad = !fp8gemm.tile<64x32xf32, shared<swizzle = 128>>

// -----

// expected-error @below {{an operand tile has rank 2}}
!bad = !fp8gemm.tile<64xi8, shared<swizzle = 128>>

// -----

// expected-error @below {{this operand tile needs a multiple of 8 rows, whose values take a multiple of 32 bytes}}
!bad = !fp8gemm.tile<12x128xf8E4M3FN, shared<swizzle = 128>>

// -----

// expected-error @below {{this operand tile needs a multiple of 8 rows, whose values take a multiple of 32 bytes}}
!bad = !fp8gemm.tile<64x48xf8E4M3FN, shared<swizzle = 128>>

// -----

// expected-error @below {{this operand tile needs a multiple of 8 rows, whose values take a multiple of 32 bytes}}
!bad = !fp8gemm.tile<64x32xi4, shared<swizzle = 128>>

// -----

// expected-error @below {{this operand tile needs a multiple of 16 rows, whose values take a multiple of 32 bytes}}
!bad = !fp8gemm.tile<24x128xi8, shared<swizzle = 128, paired = true>>

// -----

// expected-error @below {{this operand tile needs a multiple of 64 rows, whose values take a multiple of 32 bytes}}
!bad = !fp8gemm.tile<32x128xi8, shared<swizzle = 64, sparse = true>>

// -----

// expected-error @below {{this operand tile needs a multiple of 64 rows, whose values take a multiple of 32 bytes}}
!bad = !fp8gemm.tile<64x96xi8, shared<swizzle = 64, sparse = true>>

// -----

// expected-error @below {{rows of 256 bytes are longer than the swizzle, and need panels that hold them all}}
!bad = !fp8gemm.tile<64x256xf8E4M3FN, shared<swizzle = 128>>

// -----

// expected-error @below {{rows of 256 bytes are longer than the swizzle}}
!bad = !fp8gemm.tile<64x128xbf16, shared<swizzle = 128, panel_rows = 32>>

// -----

// expected-error @below {{a tile in tensor memory has 128 rows and a multiple of 16 columns of f32 or i32}}
!bad = !fp8gemm.tile<128x64xf32, tmem<swizzle = 128>>
