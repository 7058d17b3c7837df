// RUN: fp8-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{a matrix has rank 1 to 3, and the element type of an operand}}
!bad = !fp8gemm.matrix<8x8x8x8xf32>

// -----

// expected-error @below {{a matrix has rank 1 to 3, and the element type of an operand}}
!bad = !fp8gemm.matrix<8x8xf64>

// -----

// expected-error @below {{a tile's sizes must be from 1 to 256}}
!bad = !fp8gemm.tile<264x128xf8E4M3FN>

// -----

// expected-error @below {{a tile's sizes must be from 1 to 512}}
!bad = !fp8gemm.tile<?xf32>

// -----

// expected-error @below {{a tile holds f32 scales, or a multiple of 8 rows of 32, 64, 96 or 128 FP8 or int8 elements}}
!bad = !fp8gemm.tile<64xbf16>

// -----

// expected-error @below {{a tile holds f32 scales, or a multiple of 8 rows of 32, 64, 96 or 128 FP8 or int8 elements}}
!bad = !fp8gemm.tile<64x128xf32>

// -----

// expected-error @below {{a tile holds f32 scales, or a multiple of 8 rows of 32, 64, 96 or 128 FP8 or int8 elements}}
!bad = !fp8gemm.tile<12x128xf8E4M3FN>

// -----

// expected-error @below {{a tile holds f32 scales, or a multiple of 8 rows of 32, 64, 96 or 128 FP8 or int8 elements}}
!bad = !fp8gemm.tile<64x48xf8E4M3FN>

// -----

// expected-error @below {{a tile holds f32 scales, or a multiple of 8 rows of 32, 64, 96 or 128 FP8 or int8 elements}}
!bad = !fp8gemm.tile<64x256xf8E4M3FN>

// -----

// expected-error @below {{a sparse tile's sizes must be multiples of 64}}
!bad = !fp8gemm.tile<32x128xi8, sparse>

// -----

// expected-error @below {{a sparse tile's sizes must be multiples of 64}}
!bad = !fp8gemm.tile<64x96xi8, sparse>

// -----

// expected-error @below {{a sparse tile's sizes must be multiples of 64}}
!bad = !fp8gemm.tile<64xf32, sparse>
